#!/usr/bin/env bats
# Saturated cards, and --max-per-gpu.

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    touch all.end
    end_everything
}

# worker NAME LOAD SIZE: a job that is at work on its card by the time this returns.
worker() {
    GPULOT_SIM_LOAD=$2 gpulot submit --name "$1" --gpu-mem "$3" -- \
        gpu-client alloc 1 touch "$1.ready" until all.end >/dev/null
    eventually test -e "$1.ready"
}

# How much is in use, and how busy the cards are, come in the same sample.
used_is() {
    [[ $(gpulot gpus --json | jq -r 'map(.used_mib) | join(" ")') == "$1" ]]
}

# shellcheck disable=SC2016
lands_on() {
    [[ $(gpulot run --gpu-mem 1G -- sh -c 'echo $GPULOT_GPUS') == "$1" ]]
}

@test "a saturated card gets no job while another has room, and does once none has" {
    machine --gpus 2x8G
    worker heavy 100 1G
    worker light1 5 2G
    eventually used_is "201 201"
    eventually lands_on 1
    worker light2 5 2G
    eventually used_is "201 402"
    eventually lands_on 1
    worker light3 5 3G
    same "$(claimed)" "1024 7168"
    worker extra 5 1G
    same "$(claimed)" "2048 7168"
}

@test "without saturation, jobs go to the card that has fewest" {
    machine --gpus 2x8G
    worker first 40 1G
    worker second 5 1G
    worker third 5 1G
    worker fourth 5 1G
    same "$(claimed)" "2048 2048"
}

@test "--max-per-gpu bounds a batch, and submit and queue say so" {
    machine --gpus 2x8G
    run -0 gpulot submit --gpu-mem 1G --max-per-gpu 2 --array 1-6 -- gpu-client until all.end
    contains "$output" "4 at once, limited by --max-per-gpu 2"
    eventually count_is running 4
    same "$(claimed)" "2048 2048"
    contains "$(of 5 .reason)" "as many jobs as --max-per-gpu 2 allows"
    contains "$(gpulot show 5)" "at most 2 jobs a GPU"
    run -75 gpulot run --no-wait --gpu-mem 1G --max-per-gpu 1 -- true
    contains "$output" "--max-per-gpu 1"
    touch all.end
    gpulot wait
}

@test "the option overrides a #GPULOT line, which overrides the setting" {
    machine --gpus 1x8G
    mkdir "$HOME/.config"
    echo 'max_per_gpu = 1' >"$HOME/.config/gpulot.conf"
    printf '#!/bin/sh\n#GPULOT --mps --max-per-gpu 3 --gpu-mem 1G\ntrue\n' >job.sh
    contains "$(gpulot submit --dry-run --array 1-9 --gpu-mem 1G -- true)" "1 at once"
    contains "$(gpulot submit --dry-run --array 1-9 job.sh)" "3 at once"
    contains "$(gpulot submit --dry-run --array 1-9 --max-per-gpu 2 job.sh)" "2 at once"
    contains "$(gpulot submit --dry-run --array 1-9 --max-per-gpu 0 job.sh)" "7 at once, limited by GPU memory"
    run -2 gpulot submit --max-per-gpu many -- true
    contains "$output" "--max-per-gpu: 'many' is not a whole number"
    GPULOT_MAX_PER_GPU=-1 run ! gpulot submit -- true
    contains "$output" "GPULOT_MAX_PER_GPU"
}

@test "runs that start in the same instant keep to the limit" {
    machine --gpus 1x8G
    local pids=() pid
    for _ in {1..12}; do
        gpulot run --gpu-mem 200M --max-per-gpu 1 -- sh -c 'mkdir inside && sleep 0.02 && rmdir inside' 3>&- &
        pids+=("$!")
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
}

@test "a waiting run with a limit keeps the queue from filling the card again" {
    machine --gpus 1x8G
    holder first --gpu-mem 1G
    eventually test -e first.ready
    in_background gpulot run --gpu-mem 1G --max-per-gpu 1 -- true 2>run.log
    local waiter=$!
    eventually grep -q max-per-gpu run.log
    holder later --gpu-mem 1G
    same "$(of later .state)" pending
    gpulot submit --gpus 0 -- true && gpulot wait 3
    same "$(of later .state)" pending
    touch first.end later.end
    eventually gone "$waiter"
    gpulot wait
}
