#!/usr/bin/env bats
# Processes that are still running when a job's command exits.
# shellcheck disable=SC2016,SC2154

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 2x8G
    printf '%s\n' '#!/bin/sh' 'nohup gpu-client alloc 100 touch up hold >/dev/null 2>&1 &' \
        'echo $! >pid' 'until test -e up; do sleep 0.01; done' >train.sh
}

teardown() {
    end_everything
}

@test "background work on the GPU is ended, and the log, show, wait and report say so" {
    gpulot submit train.sh
    run -0 gpulot wait
    contains "$output" "job 1 exited while background work was using the GPU"
    gone "$(cat pid)"
    named="gpu-client (pid $(cat pid), using the GPU)"
    contains "$(gpulot logs 1)" "$named"
    contains "$(gpulot show 1)" "$named"
    same "$(of 1 '[.state, .leftovers, .leftovers_used_gpu]')" "[\"done\",\"$named\",true]"
    same "$(gpulot report --json | jq -r '.failures[].cause')" done-but-leftovers
    contains "$(gpulot report)" 'end the script with `wait`'
}

@test "work on the GPU is recognized where the driver does not name processes" {
    touch "$GPULOT_SIM_FAULTS/host-pids"
    gpulot submit --gpu-mem 1G train.sh
    gpulot wait
    same "$(of 1 .leftovers_used_gpu)" true
}

@test "other leftovers are named in the log and in show, and wait and report keep quiet" {
    gpulot submit -- sh -c 'for _ in 1 2 3 4 5 6 7; do sleep 600 & done'
    run -0 gpulot wait
    same "$output" "gpulot: 1 done"
    contains "$(gpulot logs 1)" "sleep (pid"
    contains "$(gpulot show 1)" "and 2 more"
    same "$(gpulot report --json | jq -c .failures)" "[]"
}

@test "run names its leftovers too, and keeps the command's status" {
    echo 'exit 3' >>train.sh
    run -3 gpulot run -- sh train.sh
    contains "$output" "gpu-client (pid $(cat pid), using the GPU)"
}

@test "a job that waits for its work, or is cancelled, has no leftovers" {
    gpulot submit -- sh -c 'gpu-client alloc 100 & wait'
    gpulot submit -- sh -c 'gpu-client alloc 100 touch up hold & wait'
    eventually test -e up
    gpulot cancel 2
    eventually is 2 cancelled
    gpulot wait 1
    same "$(of 1 .leftovers) $(of 2 .leftovers)" "null null"
}
