#!/usr/bin/env bats
# `run`, `submit` and `pick` in real allocations, and beside a real slurmd.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load slurm
load ../cli/queue

setup_file() { nodes_start; }
teardown_file() { nodes_stop; }
setup() { login; }
teardown() { cancel_all; }

# batch SBATCH-OPTION... <SCRIPT: runs it on n1 and prints its output.
batch() {
    local status=0
    { echo '#!/bin/bash -e' && cat; } >job.sh
    JOB=$(sbatch --parsable -w n1 -o job.out "$@" job.sh)
    eventually has_ended "$JOB" || status=1
    cat job.out
    [[ $(squeue -h -t all -j "$JOB" -o %T) == COMPLETED ]] && return "$status"
}

has_ended() {
    [[ ! $(squeue -h -j "$1") ]]
}

# neighbour GRES: another job, which has n1's first GPUs until the test ends.
neighbour() {
    sbatch -Q -w n1 --gres="$1" --wrap 'touch neighbour.up; exec sleep 600'
    eventually test -e neighbour.up
}

# uuids INDEX...
uuids() {
    local IFS=,
    CUDA_VISIBLE_DEVICES="$*" on n1 gpu-client uuids | sort
}

@test "each node is a machine of its own" {
    run -0 srun -w n1 --gres=gpu:1 printenv GPULOT_DEVICE_DIR
    same "$output" "$(on n1 printenv GPULOT_DEVICE_DIR)"
    run -0 srun -w n2 --gres=shard:1 printenv GPULOT_DEVICE_DIR
    same "$output" "$(on n2 printenv GPULOT_DEVICE_DIR)"
    lacks "$output" "$(on n1 printenv GPULOT_DEVICE_DIR)"
}

@test "with devices unconstrained, jobs get only the GPUs that were granted" {
    neighbour gpu:1
    batch --gres=gpu:2 -c 8 <<'END'
test "$(env -u CUDA_VISIBLE_DEVICES gpu-client count)" = 4
gpulot submit --gpu-mem 2G --array 1-12 -- sh -c 'env -u CUDA_VISIBLE_DEVICES gpu-client uuids sleep 0.2 >>seen'
gpulot wait
env -u CUDA_VISIBLE_DEVICES gpulot run --gpus 2 -- gpu-client uuids >both
gpulot run --gpus 3 -- true 2>three || true
CUDA_VISIBLE_DEVICES=0 gpulot run -- touch strayed 2>stray || true
END
    same "$(sort -u seen)" "$(uuids 1 2)"
    lines_are seen 12
    same "$(sort both)" "$(uuids 1 2)"
    contains "$(cat three)" "the most that fits here is --gpus 2"
    contains "$(cat stray)" "names none of the GPUs that Slurm granted"
}

# A device cgroup cannot deny plain files. This does what ConstrainDevices does to a job: the other
# nodes are there and do not open, and CUDA_VISIBLE_DEVICES counts from 0.
@test "with devices constrained, likewise" {
    bwrap --dev-bind / / true || skip "bwrap cannot make a mount namespace here"
    neighbour gpu:2
    cat >inside <<'END'
test "$(env -u CUDA_VISIBLE_DEVICES gpu-client count)" = 2
gpulot submit --gpu-mem 2G --array 1-12 -- sh -c 'gpu-client uuids sleep 0.2 >>seen'
gpulot wait
env -u CUDA_VISIBLE_DEVICES gpulot run --gpus 2 -- gpu-client uuids >both
gpulot pick 2 >picked
END
    batch --gres=gpu:2 -c 8 <<'END'
test "$SLURM_JOB_GPUS" = 2,3
CUDA_VISIBLE_DEVICES=0,1 bwrap --dev-bind / / --bind /dev/null "$GPULOT_DEVICE_DIR/nvidia0" \
    --bind /dev/null "$GPULOT_DEVICE_DIR/nvidia1" bash -e inside
END
    same "$(sort -u seen)" "$(uuids 2 3)"
    same "$(sort both)" "$(uuids 2 3)"
    same "$(cat picked)" 0,1
}

@test "a step has only its own GPU" {
    batch --gres=gpu:2 -n 2 <<'END'
for step in a b; do
    srun --exact -n 1 --gres=gpu:1 sh -c "env -u CUDA_VISIBLE_DEVICES gpulot run -- gpu-client uuids touch $step until a until b >$step.seen" &
done
wait
END
    same "$(sort a.seen b.seen)" "$(uuids 0 1)"
}

@test "jobs keep to the CPUs and the memory that were granted" {
    run -0 batch --gres=gpu:4 -c 3 --mem 1000 <<'END'
gpulot submit --dry-run --gpu-mem 1G --array 1-9 -- true
gpulot submit --dry-run --gpu-mem 1G --mem 400 --array 1-9 -- true
gpulot run --mem 1001 -- true || true
END
    contains "$output" "3 at once, limited by CPUs (3 here"
    contains "$output" "2 at once, limited by host memory (1000 MiB here"
    contains "$output" "(--mem 1000M)"
    run -0 batch --gres=gpu:2 --cpus-per-gpu 2 --mem-per-gpu 300 <<<'gpulot run --cpus 5 -- true || gpulot run --mem 1G -- true || true'
    contains "$output" "--cpus 4"
    contains "$output" "(--mem 600M)"
}

@test "an allocation without a GPU has none to hand out, whatever the script says" {
    run -0 batch <<'END'
gpulot run -- true || CUDA_VISIBLE_DEVICES=0 gpulot submit -- true || gpulot pick || gpulot run --gpus 0 -- echo fine
END
    same "$(grep -c 'was granted no GPU' <<<"$output")" 3
    contains "$output" fine
}

@test "a grant of shards is that part of the card, beside another on the same card" {
    sbatch -Q -w n1 --gres=shard:4 --wrap 'gpulot run -- gpu-client reach alloc 3000 touch neighbour.up hold >neighbour'
    eventually test -e neighbour.up
    run -0 batch --gres=shard:2 -c 8 <<'END'
gpulot run -- gpu-client reach total try 2000 try 1000 >own
gpulot submit --dry-run --gpu-mem 900M --array 1-9 -- true
gpulot run --gpu-mem 2G -- true || true
GPULOT_SHARD=500M gpulot run -- printenv GPULOT_GPU_MEM >set
gpulot submit -- sh -c 'gpu-client try 2000 >queued' && gpulot wait
END
    same "$(xargs <own)" "$(cat neighbour) 1984 refused ok"
    contains "$output" "2 at once"
    contains "$output" "(--gpu-mem 1984M)"
    same "$(cat set queued | xargs)" "1000 refused"
}

@test "two allocations on one node keep separate queues, whose jobs have different ids" {
    for name in first second; do
        sbatch -Q -w n1 --gres=gpu:1 --wrap "gpulot submit --name $name -- gpu-client reach touch $name.up until first.up until second.up &&
            gpulot wait && gpulot logs $name >$name.gpu && gpulot queue --all --json >$name.json"
    done
    eventually cluster_is_empty
    same "$(jq -c 'map(.name)' first.json second.json | xargs)" "[first] [second]"
    same "$(jq -s 'map(.[].id) | unique | length' first.json second.json)" 2
    same "$(sort first.gpu second.gpu)" "$(uuids 0 1)"
}

# proctrack/linuxproc and proctrack/pgid lose sight of a daemon, and so do not end it.
@test "when an allocation ends, so do its jobs, and the waiting ones do not start" {
    job=$(sbatch --parsable -w n1 --gres=gpu:1 --wrap "gpulot submit --array 1-2 -- sh -c 'echo \$\$ >>pids; exec gpu-client alloc 100 touch up hold' &&
        gpulot daemon status --json | jq .pid >daemon && gpulot wait")
    eventually test -e up
    eventually test -s daemon
    scancel "$job"
    eventually gone "$(cat pids)"
    eventually gone "$(cat daemon)"
    lines_are pids 1
    same "$(on n1 gpulot gpus --json | jq 'map(.claimed_mib) | add')" 0
}

# Prints the line that gpulot suggests on n1, outside any allocation.
refusal() {
    local message
    ! message=$(GPULOT_SCHEDULER=auto on n1 gpulot "$@" 2>&1) && contains "$message" "Slurm manages this machine's GPUs" &&
        echo "${message#*Ask it for them*need: }"
}

@test "beside slurmd, gpulot refuses, and the line that it prints works" {
    export GPULOT_SCHEDULER=auto
    "$ROOT/scripts/make-jobs" 20 "the jobs"
    program analyse 'exec gpu-client alloc 1700'
    line=$(refusal submit --gpu-mem 2G "the jobs"/*.sbatch)
    contains "$line" "sbatch --gres=gpu:4 --cpus-per-task=12"
    eval "$line"
    eval "$(refusal run --gpus 2 --mem 1G -- sh -c "gpu-client count >'it'\\''s here'")"
    eventually cluster_is_empty
    same "$(find results/done -type f | wc -l)" 20
    same "$(cat "it's here")" 2
}

@test "the line has room for a large job that comes late in the batch" {
    for n in 1 2 3 4 5; do
        printf '#!/bin/sh\ntrue\n' >"small-$n"
    done
    printf '#!/bin/sh\n#SBATCH -c 9 --mem 2G\ntouch ran\n' >large
    line=$(refusal submit small-* large)
    eval "$line"
    eventually cluster_is_empty
    test -e ran
}

@test "pick chooses among the GPUs that were granted, and frees them with its script" {
    neighbour gpu:1
    echo 'export CUDA_VISIBLE_DEVICES=$(gpulot pick 1); gpu-client uuids touch up-$1 until up-1 until up-2 until up-3 >>seen' >script
    batch --gres=gpu:3 <<'END'
for n in 1 2 3; do bash script $n & done
wait
gpulot pick 3 >all
END
    same "$(sort seen)" "$(uuids 1 2 3)"
    same "$(cat all)" 1,2,3
}
