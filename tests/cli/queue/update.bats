#!/usr/bin/env bats
# gpulot update, for waiting and for running jobs.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

setup() {
    sandbox
}

teardown() {
    if [[ ${PUBLIC:-} ]]; then end_users; else end_everything; fi
}

# running NAME OPTION...: a holder, once it runs.
running() {
    holder "$@"
    eventually test -e "$1.ready"
}

# refused TEXT OPTION...: the update fails with that text, and no request changes.
refused() {
    local requests='map([.name, .gpu_count, .gpu_mem_mib, .cpus, .time_limit_seconds, .priority])' before
    before=$(gpulot queue --all --json | jq -c "$requests")
    run -1 gpulot update "${@:2}"
    contains "$output" "$1"
    same "$(gpulot queue --all --json | jq -c "$requests")" "$before"
}

@test "a waiting job changes all that it asked for, and keeps its place and its followers" {
    machine --gpus 2x8G
    mkdir sub
    running block --gpus 2
    gpulot submit --time 1h --begin +1h --env A=old --env B=kept -- \
        sh -c 'echo $A $B $GPULOT_GPUS $GPULOT_GPU_MEM ${PWD##*/}; echo 2 >>../order'
    gpulot submit --gpus 2 -- sh -c 'echo 3 >>order'
    gpulot submit --after 2 -- touch followed
    gpulot update --gpu-mem 2G --gpu-id 1 --time -10m --retries 2 --name new --begin now \
        --env A=new --chdir sub --output %x.out --on-end 'touch hooked' 2
    same "$(of new '[.id, .time_limit_seconds, .retries]')" '[2,3000,2]'
    touch block.end
    gpulot wait
    same "$(<sub/new.out), $(xargs <order)" "new kept 1 2048 sub, 2 3"
    [[ -e followed && -e hooked ]]
}

@test "--first moves waiting jobs to the front, even of jobs with a priority" {
    machine --gpus 1x8G
    running block
    for name in a b c d; do gpulot submit --name $name -- sh -c "echo $name >>order"; done
    gpulot update --priority 5 b
    run -0 gpulot update --first block c d
    contains "$output" "left out: 1 job has started"
    refused "nothing to update: 1 job has started" --first block
    touch block.end
    gpulot wait
    same "$(xargs <order)" "c d b a"
    refused "1 job has ended" --first a
}

@test "one task of an array changes alone, and --at-once changes the whole array" {
    machine --gpus 4x8G
    gpulot submit --array 1-6%1 -- sh -c 'echo $A >$GPULOT_ARRAY_INDEX; exec gpu-client until end'
    eventually is 1 running
    gpulot update --env A=two 1_2
    gpulot update --at-once 3 1
    eventually count_is running 3
    contains "$(of 4 .reason)" "only 3 at once"
    gpulot update --at-once 0 '1_*'
    eventually count_is running 4
    gpulot update --at-once 2 6
    contains "$(of 5 .reason)" "only 2 at once"
    touch end
    gpulot wait
    same "$(cat 1 2 3 | xargs)" two
    gpulot submit --hold -- true
    refused "not a task of an array" --at-once 2 7
}

@test "dependencies are replaced or dropped, but never made impossible" {
    machine --gpus 2x8G
    gpulot submit -- false
    running slow
    gpulot submit --after slow -- true
    gpulot submit --after slow -- true
    eventually is 1 failed
    refused "it could never start: job 1" --after 1 3
    refused "only jobs that were submitted before it" --after 4 3
    gpulot update --after-any 1 3
    gpulot update --no-after 4
    gpulot wait 3 4
    is slow running
}

@test "a change that one job cannot have changes none, and says why" {
    machine --gpus 1x8G
    running a --gpu-mem 2G --time 1h
    running b --gpu-mem 2G
    gpulot submit --hold --gpu-mem 1G --time 1h --no-requeue -- true
    refused "job 2: it has no time limit" --time +1h 1-3
    refused "job 1: it has started, so --cpus cannot change" --cpus 2 1-3
    refused "job 2: its GPU has no room for 3 GiB more, so its lot can be 2.75 GiB at most" --gpu-mem 5G a b
    refused "can only become a larger size" --gpu-mem 1G a
    refused "job 3: asks for" --gpu-mem 9G 3
    refused "--no-requeue forbids" --retries 1 3
    refused "is of type 'tpu'" --gpu-type tpu 3
    refused "cannot change by that much" --time -2h 3
    refused "there is no job '9'" --first 9
    same "$(claimed)" 4096
    run -2 gpulot update 3
    run -2 gpulot update --time +soon 3
    gpulot update --waiting --all --gpu-mem 512M
    same "$(of 1 .gpu_mem_mib) $(of 3 .gpu_mem_mib)" "2048 512"
}

@test "a running job gets more time, less time, or a limit that it did not have" {
    machine --gpus 2x8G
    running longer --time 4s
    gpulot update --time +1h longer
    running shorter
    gpulot update --time 1h shorter
    gpulot update --time 4s shorter
    eventually is shorter timeout
    contains "$(of shorter .reason)" "time limit of 4s"
    same "$(of longer '[.state, .time_limit_seconds]')" '["running",3604]'
    refused "it has already run for" --time 1s longer
    gpulot update --time 0 longer
    touch longer.end
    gpulot wait longer
}

@test "a larger lot is claimed, allowed by the cap and the watchdog, and kept over a suspension" {
    machine --gpus 2x8G
    gpulot submit --gpus 2 --gpu-mem 2G -- gpu-client try 3000 touch up until grown try 3000 \
        try 3000 touch took until end
    eventually test -e up
    gpulot update --gpu-mem 4G 1
    same "$(claimed)" "4096 4096"
    touch grown
    eventually test -e took
    gpulot suspend 1
    refused "it is suspended" --gpu-mem 5G 1
    gpulot resume 1
    eventually claimed_is "4096 4096"
    touch end
    gpulot wait
    same "$(gpulot logs 1 | grep -x 'ok\|refused' | xargs)" "refused ok refused"
}

@test "a keeper that finds the room taken refuses, and the job's request is changed back" {
    machine --gpus 1x8G
    running a --gpu-mem 2G
    keeper=$(of a .keeper_pid)
    kill -STOP "$keeper"
    in_background gpulot update --gpu-mem 6G --time 1h a 2>said
    updating=$!
    eventually lot_is a 6144
    in_background gpulot run --gpu-mem 4G -- gpu-client touch other until a.end
    eventually test -e other
    kill_now "$(daemon_pid)"
    kill -CONT "$keeper"
    wait "$updating" && false
    contains "$(<said)" "no longer has room for a lot of 6 GiB"
    same "$(of a .gpu_mem_mib) $(of a '.time_limit_seconds // 0') $(claimed)" "2048 0 6144"
}

@test "more time or memory may delay the user's own jobs, but not another user's" {
    lab --gpus 1x8G
    serve_all
    as 61001 gpulot submit --gpu-mem 2G --time 1h -- gpu-client touch up until end
    eventually test -e up
    as 61001 gpulot submit --gpu-mem 7G -- true
    as 61001 gpulot update --time +1m 1
    as 61001 gpulot cancel 2
    as 61002 gpulot submit --gpu-mem 7G -- true
    run -1 as 61001 gpulot update --time +1m 1
    contains "$output" "more time would delay a waiting job of another user"
    run -1 as 61002 gpulot update --time 1m 1
    contains "$output" "another user's"
    as 61001 gpulot update --gpu-mem 3G --time -1m 1 # it is gone by the time of the reservation
    gpulot update --time +1m 1
    same "$(of 1 .time_limit_seconds) $(claimed)" "3660 3072"
}

@test "a larger lot does not take the room for which a waiting gpulot run is in line" {
    machine --gpus 1x8G
    running a --gpu-mem 2G
    running b --gpu-mem 4G
    in_background gpulot run --gpu-mem 5G -- true 2>said
    eventually grep -q waiting said
    refused "a larger lot would delay" --gpu-mem 3G a
}

@test "an update stays within max_time and max_gpus, and clear of a planned drain" {
    lab --gpus 2x8G
    GPULOT_MAX_TIME=3h GPULOT_MAX_GPUS=1 serve_all
    as 61001 gpulot submit --array 1-2 --gpu-mem 3G --time 1h -- gpu-client until end
    as 61001 gpulot submit --hold --time 1h -- true
    eventually count_is running 2
    for change in "--time 4h 1" "--time 0 3"; do
        # shellcheck disable=SC2086
        run -1 as 61001 gpulot update $change
        contains "$output" max_time
    done
    run -1 as 61001 gpulot update --gpu-mem 4200M 1-2
    contains "$output" "job 2: a larger lot would take its user past the max_gpus limit"
    as 61001 gpulot update --gpu-mem 4200M 1
    gpulot drain --at now+2hours
    run -1 as 61001 gpulot update --time +90m 1
    contains "$output" "planned drain"
    as 61001 gpulot update --time +30m 1
}

@test "the warning of a time limit moves with the limit" {
    machine --gpus 1x8G
    printf '%s\n' '#!/bin/bash' '#SBATCH --time 60 --signal B:USR1@600' 'trap "exit 0" USR1' \
        'touch up; while :; do sleep 0.05; done' >job.sh
    gpulot submit job.sh
    eventually test -e up
    gpulot update --time 10m 1
    gpulot wait --timeout 1m
}

@test "a script's thread counts follow its new CPUs, and a run inside it sees its larger lot" {
    machine --gpus 1x8G
    printf '%s\n' '#!/bin/sh' '#SBATCH -c 1 --mem 100M --hold -o out' 'gpu-client touch up until grown' \
        'echo $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE' \
        'gpulot run --gpu-mem 2G -- printenv GPULOT_GPU_MEM' >job.sh
    gpulot submit --gpu-mem 1G job.sh
    gpulot update --cpus 2 --mem 200M 1
    gpulot release 1
    eventually test -e up
    gpulot update --gpu-mem 3G 1
    touch grown
    gpulot wait
    same "$(xargs <out)" "2 200 2048"
}
