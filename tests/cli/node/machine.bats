#!/usr/bin/env bats
# Which GPUs gpulot hands out, and what it makes of those that misbehave.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

uuid_of() {
    gpulot gpus --all --json | jq -r ".[$1].uuid"
}

@test "with no GPU, gpulot says so and names simulate, and still runs jobs that need none" {
    ! gpulot gpus >/dev/null 2>&1 || skip "this machine has a GPU"
    run -1 gpulot gpus
    contains "$output" "gpulot simulate"
    run -1 gpulot submit -- true
    contains "$output" "gpulot simulate"
    run -125 gpulot run -- true
    contains "$output" "gpulot simulate"
    same "$(gpulot run --gpus 0 -- echo ran)" ran
    gpulot submit --gpus 0 -- true
    gpulot wait
    gpulot daemon stop
}

@test "gpus gives each card's size, claims and use" {
    machine --gpus 1x8G,1x16G
    gpulot submit --gpu-mem 9G -- gpu-client alloc 1000 touch ready hold
    eventually test -e ready
    same "$(gpulot gpus --json | jq -c 'map([.index, .total_mib, .claimed_mib, .used_mib, .free_mib])')" \
        "[[0,8192,0,0,7936],[1,16384,9216,1200,6912]]"
    same "$(uuid_of 1)" "$(nvml-list | awk '$1 == 1 { print $2 }')"
}

@test "CUDA_VISIBLE_DEVICES bounds what is handed out, in CUDA's order, as numbers or UUIDs" {
    machine --gpus 4x8G --shuffle
    export CUDA_VISIBLE_DEVICES=2,0
    expected=$(gpu-client uuids | sort)
    same "$(gpulot gpus --json | jq -r '.[].uuid' | sort)" "$expected"
    same "$(gpulot run --gpus 2 -- gpu-client uuids | sort)" "$expected"
    run -1 gpulot submit --gpus 3 -- true
    gpulot submit --array 1-8 -- sh -c 'gpu-client reach >>reached'
    gpulot wait
    same "$(sort -u reached)" "$expected"
    uuid=$(uuid_of 3)
    CUDA_VISIBLE_DEVICES=${uuid:0:12} gpulot submit -- gpu-client reach
    gpulot wait
    same "$(gpulot logs 9)" "$uuid"
    CUDA_VISIBLE_DEVICES='' run -1 gpulot submit -- true
    contains "$output" CUDA_VISIBLE_DEVICES
}

@test "memory that other processes use is respected, until they free it" {
    machine --gpus 1x8G
    in_background gpu-client alloc 5000 touch ready until end
    eventually test -e ready
    run -75 gpulot run --no-wait -- true
    contains "$(holder job --gpu-mem 2G --array 1-3 2>&1)" "1 at once"
    same "$(states)" "running pending pending"
    holder large --gpu-mem 3G
    contains "$(of large .reason)" "other processes"
    touch end
    eventually count_is running 3
}

@test "a job's own memory is not taken for another's, even where NVML cannot name processes" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS/host-pids"
    gpulot submit --gpu-mem 2G --array 1-2 -- sh -c 'gpu-client alloc 1400 say up hold >>up'
    eventually lines_are up 2
    holder third --gpu-mem 3G
    eventually is third running
}

@test "a card that is lost is left out, and the others go on" {
    machine --gpus 2x8G
    gpulot gpus
    touch "$GPULOT_SIM_FAULTS/lost-0"
    same "$(gpulot gpus --json | jq -r 'map(.state) | join(" ")')" "lost free"
    run -1 gpulot submit --gpus 2 -- true
    contains "$output" "--gpus 1; GPU 0 is out of service"
    gpulot submit --array 1-3 -- gpu-client alloc 10
    gpulot wait
    same "$(gpulot queue --all --json | jq -c 'map(.gpus[0])')" "[1,1,1]"
}

@test "while NVML hangs, the daemon answers and running jobs finish" {
    machine --gpus 1x8G
    holder first
    gpulot submit -- true
    eventually test -e first.ready
    touch "$GPULOT_SIM_FAULTS/nvml-hangs"
    eventually sh -c '! timeout 1 gpulot gpus'
    touch first.end
    gpulot wait first
    gpulot run --gpus 0 -- true
    rm "$GPULOT_SIM_FAULTS/nvml-hangs"
    gpulot wait
}

@test "settings come from a file however it was saved, and variables override it" {
    machine --gpus 3x8G
    mkdir "$HOME/.config"
    printf '\xef\xbb\xbf# mine\r\n[gpulot]\r\nUse-GPUs = 2 # the quiet one\r\n   gpu_mem_default=1.5g \r\n' >"$HOME/.config/gpulot.conf"
    same "$(gpulot run -- printenv GPULOT_GPUS GPULOT_GPU_MEM | xargs)" "2 1536"
    same "$(GPULOT_USE_GPUS=1 gpulot run -- printenv GPULOT_GPUS)" 1
    printf 'cpus = 4\ncpu = 4\n' >"$HOME/.config/gpulot.conf"
    run -1 gpulot gpus
    contains "$output" "gpulot.conf:2: there is no setting 'cpu'"
    rm "$HOME/.config/gpulot.conf"
    GPULOT_GPU_MEM_DEFAULT=much run -1 gpulot gpus
    contains "$output" GPULOT_GPU_MEM_DEFAULT
    GPULOT_USE_GPUS=7 run -1 gpulot gpus
}

@test "a home whose path is too long for a socket works, and so does a relative one" {
    machine --gpus 1x8G
    GPULOT_HOME=$(printf 'long%.0s' {1..40})
    export GPULOT_HOME
    gpulot submit -- sh -c 'cd / && gpulot show 1'
    gpulot wait
}

@test "gpulot works from where make install puts it" {
    [[ -e $BUILD/cmake_install.cmake && -w $BUILD ]] || skip "this is a copy of the build tree"
    cmake --install "$BUILD" --prefix "$PWD/a prefix"
    printf '#!/bin/sh\nsrun gpu-client try 1500 try 1500\n' >job.sh
    run -0 "a prefix/bin/gpulot" simulate --gpus 2x8G -- \
        sh -c 'gpulot submit --gpu-mem 2G job.sh && gpulot wait; command -v gpulot'
    same "${lines[-1]}" "$PWD/a prefix/bin/gpulot"
    same "$(xargs <slurm-1.out)" "ok refused"
}
