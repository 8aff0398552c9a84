#!/usr/bin/env bats
# A daemon that has just started knows which jobs have ended before it answers for them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

# start_many COUNT: jobs that run until each can read a line from `gate`.
start_many() {
    export GPULOT_CPUS=$1
    mkfifo gate
    # A large environment makes each record slow to read, as on a busy machine.
    local i
    for i in {1..10}; do local -x "FILLER_$i=$(printf '%100000s' '')"; done
    gpulot submit --gpus 0 --array "1-$1" -- sh -c 'exec 9<>gate; echo >>began; read -r _ <&9' >/dev/null
    eventually lines_are began "$1"
}

@test "cancel --all does not count jobs that finished while there was no daemon" {
    machine --gpus 1x8G
    start_many 200
    gpulot submit --hold --array 1-5 -- true
    keepers=$(gpulot queue --json | jq '.[].keeper_pid // empty')
    gpulot daemon stop
    seq 200 >gate
    for keeper in $keepers; do eventually gone "$keeper"; done
    run -0 gpulot cancel --all
    # On a busy machine, a line before it says that the daemon is still starting.
    same "${lines[-1]}" "gpulot: cancelled 5 jobs: 201-205"
}

@test "cancel does not count a job that ends in another way meanwhile" {
    machine --gpus 1x8G
    gpulot submit --hold --array 1-2 -- true
    GPULOT_KILL_GRACE=1h gpulot submit --gpus 0 -- sh -c 'trap "touch told" TERM; touch ready; while :; do sleep 0.05; done'
    eventually test -e ready
    keeper=$(of 3 .keeper_pid)
    in_background gpulot cancel 2-3 2>said
    eventually test -e told
    kill_now "$keeper"
    wait $!
    is 3 lost
    same "$(cat said)" "gpulot: cancelled 1 job of 2-3; the other 1 had already ended"
}

@test "the first queue after a boot lists no dead job as running" {
    export -f start_many eventually lines_are
    gpulot simulate --gpus 1x8G -- bash -ec 'start_many 200'
    # All records get another boot's id.
    sed -i "s/$(cat /proc/sys/kernel/random/boot_id)/$(cat /proc/sys/kernel/random/uuid)/" \
        "$GPULOT_HOME"/*/local-*/jobs/*-1
    same "$(gpulot simulate --gpus 1x8G -- gpulot queue --json)" "[]"
}

@test "the first queue lists no job as running whose keeper died while there was no daemon" {
    machine --gpus 1x8G
    holder job
    eventually test -e job.ready
    keeper=$(of job .keeper_pid)
    gpulot daemon stop
    kill_now "$keeper"
    same "$(states)" lost
}
