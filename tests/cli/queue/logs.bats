#!/usr/bin/env bats
# A log that is named by its job's id is that job's alone, whatever other queues use the directory.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

setup() {
    sandbox
}

teardown() {
    end_users
    end_everything
}

# script LINE...: writes job.sh.
script() {
    printf '%s\n' '#!/bin/bash' "$@" >job.sh
}

# in_two_queues: runs job.sh as job 1 of another queue, and then of the test's own.
in_two_queues() {
    WHO=first GPULOT_HOME=$BATS_TEST_TMPDIR/other \
        sh -ec 'gpulot submit job.sh; gpulot wait; gpulot daemon stop'
    WHO=second gpulot submit job.sh
    gpulot wait
}

@test "a second job 1 gets logs of its own, which show and logs give" {
    machine --gpus 2x8G
    script '#SBATCH -e %j/errors' 'echo $WHO; echo "$WHO erred" >&2'
    in_two_queues
    same "$(cat slurm-1.out 1/errors)" $'first\nfirst erred'
    same "$(of 1 .stdout) $(of 1 .stderr)" "$PWD/slurm-1-2.out $PWD/1-2/errors"
    same "$(gpulot logs 1 2>/dev/null) $(gpulot logs --stderr 1)" "second second erred"
}

@test "the real path is known while the job runs, and every attempt adds to the same log" {
    machine --gpus 2x8G
    echo theirs >slurm-1.out
    script 'echo "try $SLURM_RESTART_COUNT"; touch ready; gpu-client until end; exit 3'
    gpulot submit --retries 1 job.sh
    eventually test -e ready
    same "$(of 1 .stdout)" "$PWD/slurm-1-2.out"
    touch end
    run -1 gpulot wait
    gpulot retry 1
    run -1 gpulot wait
    same "$(echo slurm-*) $(cat slurm-1.out)" "slurm-1-2.out slurm-1.out theirs"
    same "$(gpulot logs 1 | grep -c ^try)" "$(of 1 .attempts)"
}

@test "a fixed name is overwritten, as in Slurm" {
    machine --gpus 2x8G
    script '#SBATCH -o fixed.out' 'echo $WHO'
    in_two_queues
    same "$(cat fixed*)" second
}

@test "the tasks of an array share a log that is named by the array, but not with another queue's" {
    machine --gpus 4x8G
    script '#SBATCH -a 1-8 -o all-%A.out -e own-%A_%a.err --open-mode=append' 'echo $WHO'
    in_two_queues
    same "$(uniq -c all-1.out | xargs), $(uniq -c all-1-2.out | xargs)" "8 first, 8 second"
    same "$(of 1_8 .stdout) $(of 1_8 .stderr)" "$PWD/all-1-2.out $PWD/own-1-2_8.err"
}

@test "srun's logs are kept apart too, and a job's steps share theirs" {
    machine --gpus 2x8G
    script 'srun -o step-%j.out echo $WHO' 'srun --open-mode=append -o step-%j.out echo again'
    in_two_queues
    same "$(xargs <step-1.out), $(xargs <step-1-2.out)" "first again, second again"
}

@test "another user's log, or directory of logs, does not make a job fail" {
    lab --gpus 2x8G
    script '#SBATCH -e %j/errors' 'id -u'
    umask 022
    for uid in 61001 61002; do
        as $uid gpulot submit job.sh
        as $uid gpulot wait
    done
    same "$(as 61001 gpulot logs 1 2>/dev/null) $(as 61002 gpulot logs 1 2>/dev/null)" "61001 61002"
}
