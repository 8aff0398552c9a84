#!/usr/bin/env bats
# srun with the real MPICH, Open MPI and libpmi2. GPULOT_OPEN_MPI_5 names a prefix that has Open MPI 5:
#     micromamba create -p DIR -c conda-forge 'openmpi>=5'
# shellcheck disable=SC2016

load ../cli/common

setup() {
    OPEN_MPI_5=${GPULOT_OPEN_MPI_5:-}
    sandbox
    machine --gpus 1x8G --cpus 4
    # The tasks talk through shared memory, and so open no port on the machine's other addresses.
    export OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx OMPI_MCA_oob_tcp_if_include=lo
    export UCX_TLS=self,posix HWLOC_COMPONENTS=-gl,-opencl TMPDIR=$BATS_TEST_TMPDIR/tmp
    mkdir "$TMPDIR"
}

teardown() { leave_machine; }

# with COMPILER: builds ./world.
with() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
    OMPI_CC=cc "$1" -o world "$BATS_TEST_DIRNAME/world.c"
}

with_open_mpi_5() {
    [[ $OPEN_MPI_5 ]] || skip "GPULOT_OPEN_MPI_5 does not name a prefix with Open MPI 5"
    export OMPI_MCA_btl=self,sm
    with "$OPEN_MPI_5/bin/mpicc"
}

# job LINE: runs it in a script with three tasks. Sets `status`, and sorts its lines into `output`.
job() {
    printf '#!/bin/bash\n#SBATCH -n 3 -o out -e errors\n%s\n' "$1" >job.sh
    local id
    id=$(gpulot submit job.sh 2>/dev/null)
    timeout 100 gpulot wait "$id" 2>/dev/null || true
    status=$(gpulot show --json "$id" | jq .exit_code) output=$(sort out | xargs)
    cat errors
}

gives_one_world() {
    local option
    for option in '' --mpi=pmi2 --mpi=pmix_v3; do
        job "srun $option ./world"
        same "$status $output" "0 0/3:3 1/3:3 2/3:3"
    done
    job 'srun -n 1 ./world && srun -n 2 sh -c "./world; exit"'
    same "$status $output" "0 0/1:0 0/2:1 1/2:1"
    job 'srun -n 2 ./world & srun -n 2 --overlap ./world && wait $!'
    same "$status $output" "0 0/2:1 0/2:1 1/2:1 1/2:1"
    same "$(find "$TMPDIR" -name 'pmix-*')" ""
}

ends_when_a_task_fails() {
    job 'srun ./world abort'
    same "$status $output" "7 "
    contains "$(<errors)" "task 2 aborted MPI"
    job 'srun ./world exit'
    contains "$(<errors)" "task 2: Exited with exit code 3"
    [[ $status == [1-9]* ]]
    job 'srun sh -c "test \$SLURM_PROCID != 1 && exec ./world"'
    contains "$(<errors)" "a task failed"
    [[ $status == [1-9]* ]]
}

# Puts an Open MPI on PATH whose libpmix cannot be loaded.
break_libpmix() {
    program mpirun false
    mkdir lib && touch lib/libpmix.so.2
}

fails_without_libpmix() {
    break_libpmix
    job 'srun ./world'
    same "$output" ""
    [[ $status == [1-9]* ]]
}

@test "MPICH: the tasks are one world" {
    with mpicc.mpich
    gives_one_world
}

@test "MPICH: the step ends when a task aborts, dies or never starts" {
    with mpicc.mpich
    ends_when_a_task_fails
}

@test "MPICH: it needs no libpmix, mpirun works too, and MPI_Comm_spawn fails" {
    with mpicc.mpich
    break_libpmix
    job 'srun ./world'
    same "$status $output" "0 0/3:3 1/3:3 2/3:3"
    job 'mpirun.mpich ./world && srun -n 1 mpirun.mpich -n 1 ./world'
    same "$status $output" "0 0/1:0 0/3:3 1/3:3 2/3:3"
    job 'srun ./world spawn'
    [[ $status == [1-9]* && ! $output ]]
}

@test "Open MPI 4: the tasks are one world" {
    with mpicc.openmpi
    gives_one_world
}

@test "Open MPI 4: the step ends when a task aborts, dies or never starts" {
    with mpicc.openmpi
    ends_when_a_task_fails
}

@test "Open MPI 4: without libpmix, the tasks fail" {
    with mpicc.openmpi
    fails_without_libpmix
}

@test "Open MPI 4: mpirun in a script takes the job's number of tasks" {
    with mpicc.openmpi
    job 'mpirun.openmpi --oversubscribe --bind-to none ./world'
    same "$status $output" "0 0/3:3 1/3:3 2/3:3"
    job 'srun -n 1 mpirun.openmpi -n 2 --oversubscribe --bind-to none ./world'
    same "$status $output" "0 0/2:1 1/2:1"
}

@test "Open MPI 5: the tasks are one world, through the libpmix that came with it" {
    with_open_mpi_5
    PATH=$OPEN_MPI_5/bin:$PATH
    gives_one_world
    ends_when_a_task_fails
    job 'srun sh -c "echo \${PMIX_VERSION%%.*}"'
    lacks "$output" 4
}

@test "Open MPI 5: without libpmix, the tasks fail and are not each a world of one" {
    with_open_mpi_5
    fails_without_libpmix
    job 'srun ./world'
    contains "$(<errors)" no-PMIx-server
}

@test "Slurm's libpmi2 exchanges values, also with a task that is late" {
    cc -o client "$BATS_TEST_DIRNAME/pmi2.c" -lpmi2 || skip "libpmi2 is not installed"
    job 'srun --mpi=pmi2 sh -c "test \$PMI_RANK != 0 || sleep 0.3; ./client"'
    local rest='from-0 (vector,(0,1,3))'
    same "$status $output" "0 0/3 text=1 $rest 1/3 text=2 $rest 2/3 text=0 $rest"
}

@test "our declarations of libpmix agree with its header" {
    local flags
    flags=$(pkg-config --cflags pmix) || skip "libpmix's header is not installed"
    # shellcheck disable=SC2086
    cc $flags -include pmix_server.h -o theirs "$BATS_TEST_DIRNAME/layout.c"
    cc -include "$ROOT/src/compat/mpi/pmix.h" -o ours "$BATS_TEST_DIRNAME/layout.c"
    same "$(./ours)" "$(./theirs)"
}
