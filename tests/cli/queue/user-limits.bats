#!/usr/bin/env bats
# The system daemon's limits and fair shares, for claims that are made with and without its queue.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

ANN=61001 BEN=61002

setup() {
    sandbox
}

teardown() {
    end_users
}

# own UID COMMAND...: with a queue of the user's own.
own() {
    as "$1" env GPULOT_HOME="$PUBLIC/home-$1" "${@:2}"
}

# hold UID NAME OPTION...: a `run` that makes NAME.ready, and lasts until there is a NAME.end.
hold() {
    in_background as "$1" gpulot run "${@:3}" -- \
        sh -c 'touch "$0.ready"; until [ -e "$0.end" ] || [ -e end ]; do sleep 0.05; done' "$2" 2>"$2.err"
}

waits_for() {
    [[ $(of "$1" .reason) == *"$2"* ]]
}

@test "max_gpus counts the queue, runs, picks and a user's own queue together" {
    lab --gpus 6x8G
    GPULOT_MAX_GPUS="2, $BEN:3" serve_all
    hold $ANN first
    eventually test -e first.ready
    as $ANN gpulot submit --array 1-2 -- gpu-client until end
    eventually is 1 running
    eventually waits_for 2 max_gpus
    run -75 as $ANN gpulot run --no-wait --gpu-mem 1G -- true
    contains "$output" "you have reached your max_gpus limit"
    run -75 own $ANN gpulot run --no-wait -- true
    run -75 as $ANN gpulot pick --no-wait
    as $ANN gpulot run --gpus 0 -- true
    own $ANN gpulot submit -- true
    contains "$(own $ANN gpulot queue)" "max_gpus"
    for command in "run --gpus 3 -- true" "pick 3" "submit --gpus 3 -- true"; do
        # shellcheck disable=SC2086
        run ! own $ANN gpulot $command
        contains "$output" "more than the 2 GPUs that max_gpus allows"
    done
    as $BEN gpulot run --gpus 3 -- true
    contains "$(as $BEN gpulot submit --dry-run --array 1-9 -- true)" "3 at once, limited by your max_gpus"

    gpulot hold 2
    touch first.end
    own $ANN gpulot wait
    own $ANN gpulot daemon stop
}

@test "runs that start at the same instant keep to the limit, and it holds while the daemon is down" {
    lab --gpus 8x8G
    GPULOT_MAX_GPUS=2 serve_all
    gpulot daemon stop
    for i in 1 2 3 4 5 6; do
        hold $ANN "run$i"
    done
    settled() { [[ $(cat run?.err | grep -c max_gpus) -ge 4 && $(find . -name 'run?.ready' | wc -l) == 2 ]]; }
    eventually settled
    same "$(gpulot gpus --json | jq 'map(.jobs) | add')" 2
    rm "$GPULOT_SYSTEM_DIR/socket"
    eventually test -e run1.ready -a -e run2.ready -a -e run3.ready -a -e run4.ready -a -e run5.ready
}

@test "a run at its user's limit goes before that user's queue, and keeps nobody else waiting" {
    lab --gpus 2x8G
    GPULOT_MAX_RUNNING=1 serve_all
    as $ANN gpulot submit -- gpu-client until one.end
    as $ANN gpulot submit -- gpu-client until end
    hold $ANN late --gpus 2
    eventually grep max_running late.err
    as $BEN gpulot run --no-wait -- true
    touch one.end
    eventually test -e late.ready
    is 2 pending
    touch late.end
    eventually is 2 running
}

@test "a run inside a job divides its lot, and a script's second pick past the limit fails at once" {
    lab --gpus 2x8G
    GPULOT_MAX_RUNNING=1 GPULOT_MAX_GPUS=1 serve_all
    as $ANN gpulot run -- gpulot run --no-wait --gpu-mem 1G -- true
    run -1 as $ANN bash -c 'first=$(gpulot pick) && second=$(gpulot pick) && echo got both'
    contains "$output" "earlier picks have reached your max_running limit"
    as $BEN gpulot run --gpus 2 --gpu-mem auto -- true
}

@test "an automatic lot waits at max_gpus, ahead of its user's queue and in nobody else's way" {
    lab --gpus 2x8G
    GPULOT_MAX_GPUS=1 serve_all
    hold $ANN first --gpu-mem 3G
    eventually test -e first.ready
    as $ANN gpulot submit --gpu-id 1 --gpu-mem auto -- gpu-client alloc 7000 touch grown until end
    eventually waits_for 1 "within its user's max_gpus limit"
    as $ANN gpulot submit --gpu-mem 1G -- true
    as $BEN gpulot run --no-wait --gpu-mem 6G -- true
    is 2 pending
    [[ ! -e grown ]]
    touch first.end
    eventually test -e grown
}

@test "automatic lots that together need more than max_gpus take turns, and one alone is refused" {
    lab --gpus 2x8G
    GPULOT_MAX_GPUS=1 serve_all
    for card in 0 1; do
        as $ANN gpulot submit --gpu-id $card --gpu-mem auto -- \
            gpu-client alloc 3000 touch $card.ready until go alloc 3000
        eventually test -e $card.ready
    done
    touch go
    as $ANN gpulot wait --timeout 2m 1 2
    same "$(of 1 .attempts) $(of 2 .attempts)" "1 2"
    run ! as $ANN gpulot run --gpus 2 --gpu-mem auto -- gpu-client alloc 5000
    as $ANN gpulot run --gpus 2 --gpu-mem auto -- gpu-client alloc 3000
}

@test "a suspended job does not resume past the limit that a run has reached" {
    lab --gpus 2x8G
    GPULOT_MAX_GPUS=1 serve_all
    as $ANN gpulot submit -- gpu-client alloc 100 touch ready until end
    eventually test -e ready
    gpulot suspend 1
    hold $ANN between
    eventually test -e between.ready
    in_background gpulot resume 1
    eventually waits_for 1 "reached a limit"
    touch between.end
    eventually is 1 running
}

@test "max_cpus and max_mem bind each user, and a job with no --mem gets its CPUs' part" {
    lab --gpus 1x8G --cpus 16
    export GPULOT_MEM=64G
    GPULOT_MAX_CPUS=4 GPULOT_MAX_MEM="8G, $BEN:16G" serve_all
    hold $ANN first --gpus 0 --cpus 3
    eventually test -e first.ready
    contains "$(gpulot gpus)" "3 of 16 CPUs, 6 GiB of"
    as $ANN gpulot submit --gpus 0 --cpus 2 --mem 1G -- true
    eventually waits_for 1 max_cpus
    run -75 as $ANN gpulot run --no-wait --gpus 0 --mem 3G -- true
    contains "$output" max_mem
    run -125 as $ANN gpulot run --gpus 0 --cpus 5 -- true
    contains "$output" "max_cpus allows you --cpus 4"
    run -1 as $ANN gpulot submit --mem 9G -- true
    contains "$output" "max_mem allows you --mem 8192M"
    as $BEN gpulot submit --gpus 0 --mem 1M -- true
    same "$(of 2 .mem_mib)" 4096
    as $ANN gpulot pick --no-wait
    touch first.end
    as $ANN gpulot wait 1
}

@test "max_time is the longest --time, and that of a job or a pick that gives none" {
    lab --gpus 2x8G
    GPULOT_MAX_TIME="2h, $BEN:1s" serve_all
    as $ANN gpulot submit -- true
    as $ANN env GPULOT_TIME_DEFAULT=10m gpulot submit -- true
    as $ANN env GPULOT_TIME_DEFAULT=9h gpulot submit -- true
    as $ANN gpulot wait 1-3
    same "$(gpulot queue --all --json | jq -c 'map(.time_limit_seconds)')" "[7200,600,7200]"
    for command in "submit --time 3h -- true" "run --time unlimited -- true" "retry --time 3h 1"; do
        # shellcheck disable=SC2086
        run ! as $ANN gpulot $command
        contains "$output" "max_time allows you --time 2h"
    done
    run -124 own $BEN gpulot run -- sleep 600
    in_background as $BEN bash -c 'gpulot pick >picked; until [ -e end ]; do sleep 0.05; done'
    eventually test -s picked
    eventually claimed_is "0 0"
}

@test "time_default and mem_default need no system daemon, and leave a run inside a job alone" {
    lab --gpus 1x8G
    export GPULOT_TIME_DEFAULT=1h GPULOT_MEM_DEFAULT=100M
    gpulot submit -- true
    gpulot submit --time unlimited --mem 200M -- true
    same "$(gpulot queue --all --json | jq -c 'map([.time_limit_seconds, .mem_mib])')" "[[3600,100],[null,200]]"
    gpulot run -- gpulot run --gpu-mem 1G --mem 100M -- true
    gpulot run -- sh -c 'gpulot run --gpu-mem 1G -- gpu-client touch ready until second &
        until [ -e ready ]; do sleep 0.02; done; gpulot run --no-wait --gpu-mem 1G -- true; s=$?; touch second; wait; exit $s'
    GPULOT_MAX_TIME=24 run ! gpulot run -- true
    contains "$output" "'24' needs a unit"
    GPULOT_MAX_TIME=24:00:00 run ! gpulot run -- true
    contains "$output" "not with colons"
    GPULOT_MEM_DEFAULT=16 run ! gpulot run -- true
    contains "$output" "give a unit"
}

@test "time in runs counts for the fair share, of queued jobs and of waiting runs" {
    lab --gpus 1x8G
    serve_all
    install -m 666 /dev/null order
    hold $ANN first
    eventually test -e first.ready
    in_background as $ANN gpulot run -- sh -c 'echo ann-run >>order' 2>waiting
    eventually test -s waiting
    as $ANN gpulot submit -- sh -c 'echo ann-job >>order'
    as $BEN gpulot submit -- sh -c 'echo ben-job >>order'
    has_used() { gpulot report --gpu-hours --json | jq -e '.gpu_hours * 3600 > 2.5'; }
    eventually has_used
    touch first.end
    eventually lines_are order 3
    same "$(head -n 1 order)" ben-job
}

@test "report counts the GPU-hours of jobs and runs by user and group, for a period" {
    lab --gpus 2x8G
    serve_all
    hours() { gpulot report --gpu-hours --json "${@:2}" | jq -ce "$1"; }
    as $ANN gpulot submit --gpus 2 --gpu-mem 1984M -- sleep 1
    as $ANN gpulot wait
    ran=$(of 1 '.ended - .started') after=$(($(of 1 '.ended | floor') + 1))
    hours "(.users[0].gpu_hours * 3600 - $ran / 2 | fabs) < 0.01"
    eventually bash -c "((\$(date +%s) >= $after))"

    in_background setpriv --reuid $BEN --regid 61000 --groups 61500 env HOME="$PUBLIC/home-$BEN" \
        gpulot run -- gpu-client until end
    eventually hours '.users[0].gpu_hours * 3600 > 1.5'
    kill_now $!
    touch end
    eventually claimed_is "0 0"
    gpulot daemon stop
    GPULOT_KEEP_HISTORY=1s serve_all
    same "$(hours '[.users[].uid, .groups[].gid]')" "[$BEN,$ANN,61000,61500]"
    hours '.groups[0].gpu_hours == .gpu_hours and .groups[1].gpu_hours == .users[0].gpu_hours'
    same "$(hours '[.users[].uid]' --since "uts$after")" "[$BEN]"
    same "$(hours '.users' --since 2001-01-01 --until 2002-01-01)" "[]"
    contains "$(as $ANN gpulot report --gpu-hours)" "GROUP"
    contains "$(gpulot report --gpu-hours --csv)" "group,61500,61500,0.000"
    run -2 gpulot report --since tomorrow --until today
    run -2 gpulot report --gpu-hours --html
    run -1 own $ANN gpulot report --gpu-hours
    contains "$output" "only the system daemon"
    own $ANN gpulot daemon stop
}
