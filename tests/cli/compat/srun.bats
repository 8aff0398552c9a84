#!/usr/bin/env bats
# srun and scontrol inside a script job. tests/slurm compares more of them with Slurm's.
# shellcheck disable=SC2016

load ../common

setup() {
    sandbox
    machine --gpus 4x8G --cpus 8 --shuffle
}

teardown() { leave_machine; }

# start OPTIONS: submits standard input as a script, whose output goes to ./log.
start() {
    { printf '#!/bin/bash\n#SBATCH -o log %s\n' "$1" && cat; } >job.sh
    gpulot submit job.sh >/dev/null 2>&1
}

finish() {
    start "$1"
    timeout 60 gpulot wait || { cat log && false; }
}

@test "a script finds gpulot's srun and scontrol first, and its own host in the list" {
    program srun 'echo other'
    program scontrol 'echo other'
    finish '' <<'END'
srun echo ours
scontrol show hostnames "$SLURM_JOB_NODELIST"
END
    same "$(xargs <log)" "ours $(uname -n | cut -d. -f1)"
}

@test "a login shell, whose profile replaces PATH, still finds them" {
    echo 'PATH=/nowhere' >"$HOME/.bash_profile"
    printf '%s\n' '#!/bin/bash -l' '#SBATCH -o log' 'srun /bin/echo "one word"' \
        'scontrol show hostnames "n[1-2]"' >job.sh
    gpulot submit job.sh
    timeout 60 gpulot wait
    same "$(tail -n 3 log | xargs)" "one word n1 n2"
}

@test "tasks have their ranks, and run at the same time" {
    finish '--ntasks-per-node=3' <<'END'
srun sh -c 'touch $SLURM_PROCID; gpu-client until 0 until 1 until 2
    echo $SLURM_PROCID/$SLURM_LOCALID/$SLURM_NTASKS'
END
    same "$(sort log | xargs)" "0/0/3 1/1/3 2/2/3"
}

@test "each task reaches a GPU of its own, or all of them when unbound" {
    finish '-n 3 --gpus-per-task=1' <<'END'
gpu-client uuids >job
srun gpu-client uuids >tasks
srun --gpu-bind=none gpu-client count
END
    same "$(sort tasks)" "$(sort job)"
    same "$(xargs <log)" "3 3 3"
}

@test "tasks share the job's one lot, even with --export=NONE" {
    finish '-n 2 --gres=gpumem:2G' <<'END'
srun -n 1 gpu-client alloc 1200 touch held until done &
gpu-client until held
srun -n 1 --export=NONE gpu-client try 1200 try 100 touch done
wait
END
    same "$(xargs <log)" "refused ok"
}

@test "parallel steps get different GPUs, and one too many waits its turn" {
    finish '-n 4 --gres=gpu:2' <<'END'
for i in 1 2; do srun -n 1 --gres=gpu:1 gpu-client reach touch "up$i" until go >"gpu$i" & done
gpu-client until up1 until up2
srun -n 1 --gres=gpu:1 --immediate true 2>/dev/null || echo busy
srun -n 1 --gres=gpu:1 --overlap echo overlaps
srun -n 1 --gres=gpu:1 sh -c 'test -e go && echo waited' &
touch go
wait
END
    same "$(xargs <log)" "busy overlaps waited"
    same "$(sort -u gpu1 gpu2 | wc -l)" 2
}

@test "twenty steps on two CPUs all run, never more than two at once" {
    finish '-n 2' <<'END'
mkdir running
for i in {1..20}; do
    srun -n 1 sh -c 'touch running/$$; echo $SLURM_STEP_ID $(ls running | wc -l); rm running/$$' &
done
wait
END
    same "$(cut -d' ' -f1 log | sort -n | xargs)" "$(echo {0..19})"
    same "$(awk '$2 > 2' log)" ""
}

@test "a killed srun takes its task with it and frees its CPU" {
    finish '' <<'END'
srun sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 100' &
gpu-client until pid
kill -KILL $!
srun echo next
while kill -0 "$(cat pid)" 2>/dev/null; do sleep 0.02; done
END
    contains "$(cat log)" next
}

@test "an srun inside a step does not wait for that step" {
    finish '' <<<'srun srun echo inner'
    same "$(cat log)" inner
}

@test "what a task leaves running ends with its step" {
    finish '' <<'END'
srun sh -c 'setsid sleep 100 & echo $! >pid'
kill -0 "$(cat pid)" 2>/dev/null || echo ended
END
    same "$(cat log)" ended
}

@test "a warning reaches every task, and not the script" {
    finish '-n 2 -t 1 --signal=USR1@57' <<'END'
srun bash -c 'trap "echo warned $SLURM_PROCID; exit" USR1; sleep 100 & wait'
echo script lives
END
    same "$(sort log | xargs)" "script lives warned 0 warned 1"
}

@test "a cancelled job's task can finish what it does on TERM" {
    start '' <<'END'
srun bash -c 'trap "touch asked; gpu-client until go; echo saved; exit" TERM; touch up; sleep 100 & wait'
END
    eventually test -e up
    gpulot cancel 1 3>&- &
    eventually test -e asked
    touch go
    wait $!
    same "$(grep -c saved log)" 1
}

@test "a step that cannot run says why, and starts nothing" {
    finish '-n 2 --gres=gpu:1' <<'END'
printf '0 touch ran\n' >programs
for options in '-n 3' '-N 2' '-G 2' --ntask=x --lable --jobid=99 --gpu-bind=map_gpu:4 \
    '--multi-prog programs'; do
    ! srun $options touch ran || exit
done
END
    [[ ! -e ran ]]
    local said
    said=$(cat log)
    contains "$said" "needs 3 CPUs and the job has 2"
    contains "$said" "needs 2 nodes"
    contains "$said" "needs 2 GPUs and the job has 1"
    contains "$said" "did you mean --label?"
    contains "$said" "there is no job '99'"
    contains "$said" "programs: no line gives a command to task 1"
}

@test "a long input reaches every task, and one task's output can be chosen" {
    finish '-n 3' <<'END'
seq 100000 | srun wc -l
yes | srun -l head -n 1 | sort
srun -o 1 printenv SLURM_PROCID
END
    same "$(xargs <log)" "100000 100000 100000 0: y 1: y 2: y 1"
}

# tests/mpi has the real libraries.
@test "tasks get a PMI server, unless there is one of them or --mpi=none" {
    finish '-n 2' <<'END'
srun bash -c 'for request in "init pmi_version=1" "put key=$PMI_RANK value=from $PMI_RANK" barrier_in \
        "get key=$((1 - PMI_RANK))"; do
    echo "cmd=$request" >&$PMI_FD && read -r reply <&$PMI_FD
done; echo "$PMI_RANK/$PMI_SIZE ${reply#*value=}"' | sort
srun -n 1 --mpi=pmi2 srun -n 1 sh -c 'echo inner=$PMI_FD'
srun --mpi=none sh -c 'echo none=$PMI_FD$PMIX_RANK'
END
    same "$(xargs <log)" "0/2 from 1 1/2 from 0 inner= none= none="
}

@test "a wrong --mpi, PMIx without its library, and nonsense on PMI_FD each fail with the cause" {
    program mpirun false
    mkdir lib && touch lib/libpmix.so.2
    finish '-n 2' <<'END'
! srun --mpi=pmx touch ran && ! srun --mpi=pmix touch ran &&
    ! srun bash -c 'echo hello >&$PMI_FD; sleep 60'
END
    contains "$(<log)" "'pmx' is not none, pmi2 or pmix"
    contains "$(<log)" "--mpi=pmix needs libpmix"
    contains "$(<log)" "wrote something to PMI_FD"
    [[ ! -e ran ]]
}

@test "a job that a task submits is no member of the task's MPI world" {
    finish '' <<<'srun --mpi=pmi2 gpulot submit --gpus 0 -- env'
    timeout 60 gpulot wait 2
    contains "$(gpulot logs 2)" GPULOT_JOB_ID=2
    same "$(gpulot logs 2 | grep -E '^PMIX?_')" ""
}
