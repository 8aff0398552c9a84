#!/usr/bin/env bats
# Memory that NVML shows under no living process: managed memory, and what a dead process's forked
# children keep. A simulated card of 8 GiB has 7936 MiB to use, and a context takes 200.
# shellcheck disable=SC2016

load ../common
load ../queue
load ../users

setup() {
    sandbox
}

teardown() {
    touch "$BATS_TEST_TMPDIR/work/end"
    end_users
    end_everything
}

# foreign_is MIB [COMMAND...]: what is in use under no claim, as the command's user sees it.
foreign_is() {
    [[ $("${@:2}" gpulot gpus --json | jq '.[0].foreign_mib') == "$1" ]]
}

has_peak() {
    [[ $(of "$1" .peak_mib) == "$2" ]]
}

stranger() {
    in_background gpu-client "$@" touch stranger until end
    eventually test -e stranger
}

@test "managed memory in a lot is counted once" {
    machine --gpus 1x8G
    gpulot submit --gpu-mem 4G -- cap-client linked managed 2000 managed-default 1504 touch up until end
    eventually test -e up
    eventually foreign_is 0
    gpulot run --no-wait --gpu-mem 3840M -- true
    stranger alloc 800 managed 500
    eventually foreign_is 1500
    run -75 gpulot run --no-wait --gpu-mem 3G -- true
}

@test "another user's planner counts a lot's managed memory once" {
    lab --gpus 1x8G
    as 61001 gpulot submit --gpu-mem 4G -- gpu-client managed 3500 touch up until end
    eventually test -e up
    eventually foreign_is 0 as 61002
    as 61002 gpulot run --no-wait --gpu-mem 3G -- true
}

@test "managed memory that is still on the host hides no stranger" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS/managed-on-host"
    stranger alloc 2800
    gpulot submit --gpu-mem 4G -- gpu-client managed 3500 touch up until end
    eventually has_peak 1 3700
    same "$(nvml-list | cut -d' ' -f6)" 3200
    eventually foreign_is 3000
    touch "$GPULOT_SIM_FAULTS/host-pids"
    run -75 gpulot run --no-wait --gpu-mem 2G -- true
    foreign_is 3000
}

# Kills a process that has 1500 MiB, and whose forked child stays until there is a file child-ends.
ORPHAN='
    cap-client linked info plain 1300 fork child-ends touch held until end >/dev/null &
    gpu-client until held
    { kill -KILL $!; wait $!; } 2>/dev/null'

@test "a dead process's memory counts until its forked child has gone" {
    machine --gpus 1x8G
    for fault in none dead-pids host-pids; do
        rm -f held child-ends "$GPULOT_SIM_FAULTS"/*
        touch "$GPULOT_SIM_FAULTS/$fault"
        run -0 gpulot run --gpu-mem 2G -- bash -c "$ORPHAN"'
            gpu-client try 400 try 300
            touch child-ends
            until gpu-client alloc 1800 2>/dev/null; do sleep 0.05; done'
        same "${lines[0]} ${lines[1]}" "refused ok"
    done
}

@test "what a dead process has left is its lot's, and no stranger's, and does not end the job" {
    machine --gpus 1x8G
    for fault in none dead-pids; do
        rm -f held full go
        touch "$GPULOT_SIM_FAULTS/$fault"
        id=$(gpulot submit --gpu-mem 2G -- bash -c "$ORPHAN"'
            gpu-client alloc 348 touch full until go try 1 sleep 0.2 try 1 sleep 0.2 try 1')
        eventually test -e full
        eventually foreign_is 0
        gpulot run --no-wait --gpu-mem 5888M -- gpu-client alloc 5688
        touch go
        gpulot wait "$id"
        same "$(of "$id" .peak_mib)" 2048
    done
    gpulot run --no-wait -- gpu-client alloc 7736
}

@test "what a process had before its exec counts while its forked child lives" {
    machine --gpus 1x8G
    run -0 gpulot run --gpu-mem 2G -- cap-client linked plain 1300 fork end exec gpu-client try 400 try 300
    same "${lines[*]:0:3}" "ok refused ok"
}

@test "the watchdog counts what a dead process has left" {
    machine --gpus 1x8G
    run -137 gpulot run --gpu-mem 2G -- bash -c "$ORPHAN"'
        env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 1000 sleep 30'
    contains "$output" "2.63 GiB of GPU memory in a lot of 2 GiB"
}

@test "a process that loses its lock is not ended as its own orphan, beside unlisted memory" {
    machine --gpus 1x8G
    stranger managed 3000
    gpulot run --gpu-mem 2G -- bash -c '
        cap-client linked info plain 1300 peek GPULOT_LOT touch lost until end &
        gpu-client until lost try 9000 sleep 0.2 try 9000 sleep 0.2 try 9000 sleep 0.2 alloc 348'
}

@test "a child that was forked before the first context keeps the memory too" {
    machine --gpus 1x8G
    run -0 gpulot run --gpu-mem 2G -- bash -c '
        cap-client linked init fork end plain 1300
        gpu-client try 400 try 300'
    same "${lines[*]:0:3}" "ok refused ok"
}
