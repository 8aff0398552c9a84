#!/usr/bin/env bats
# drain --at and --until.
# shellcheck disable=SC2016,SC2154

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

@test "jobs that would run into a planned drain wait, and shorter ones behind them go on" {
    machine --gpus 2x8G
    holder running --gpu-mem 1G
    run -0 gpulot drain --at +2h --until +1h --reason 'new driver'
    contains "$output" "1 job on it may still be running then"
    gpulot submit --time 5h -- true
    gpulot submit -- true
    gpulot submit --time 1h --on-end 'touch hooked' -- true
    gpulot wait 4
    eventually test -e hooked
    is 2 pending
    contains "$(of 2 .reason)" "its --time would run into the drain of the machine from 2"
    contains "$(of 3 .reason)" "with no --time it could run into"
    contains "$(gpulot gpus)" "The machine will be drained from 2"
    same "$(gpulot gpus --json | jq -c 'map(.state)')" '["shared","free"]'
    same "$(gpulot gpus --json | jq -c '.[1].planned_drains | map([(.until - .at), .reason])')" '[[3600,"new driver"]]'
    run -75 gpulot run --no-wait --time 2h -- true
    contains "$output" ": new driver"
    gpulot run --no-wait --time 1h -- true
    "$BUILD/lib/gpulot/job-bin/srun" --immediate --time 10 true
    run -0 gpulot undrain
    contains "$output" "cancelled the drain that was planned"
    gpulot wait 2 3
}

@test "a long job uses the GPUs that have no planned drain" {
    machine --gpus 2x8G
    gpulot drain 0 --at now+2hours
    holder long --time 5h --array 1-2
    holder short --time 1h
    eventually is 3 running
    same "$(gpulot queue --json | jq -c 'map(.gpus)')" "[[1],[],[0]]"
}

@test "root's drain begins and ends by itself, for every user" {
    lab --gpus 1x8G
    serve_all
    gpulot drain --at now+2 --until now+5
    as 61001 gpulot submit --time 1h -- true
    state_is() { [[ $(as 61002 gpulot gpus) == *"$1"* ]]; }
    as 61002 gpulot undrain --all || true
    eventually state_is "drained until 2"
    is 1 pending
    as 61002 gpulot run -- true
    as 61001 gpulot wait
    same "$(ls -A "$GPULOT_SYSTEM_DIR/drains")" ""
}

@test "a time of day in --until follows --at, and a period that makes no sense is refused" {
    machine --gpus 1x8G
    run -0 gpulot drain --at 2099-01-20T22:00 --until 6:00
    contains "$output" "from 2099-01-20 22:00:00 until 2099-01-21 06:00:00"
    run -2 gpulot drain --at 2099-01-20 --until 2099-01-19
    contains "$output" "is not after 2099-01-20"
    run -2 gpulot drain --until 2001-01-01
    run -2 gpulot drain --at soon
    contains "$output" "--at: 'soon' is not a time"
}
