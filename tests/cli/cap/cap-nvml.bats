#!/usr/bin/env bats
# What a job learns from NVML agrees with what CUDA gives it.
# shellcheck disable=SC2016

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 4x8G --shuffle
    COUNT=$BATS_TEST_DIRNAME/count_gpus.py
    # The interpreter itself, and not a version manager's script that stands in for it.
    PYTHON=$(python3 -c 'import sys; print(sys.executable)')
}

teardown() {
    touch "$BATS_TEST_TMPDIR/work/finish"
    end_everything
}

# Prints "TOTAL RESERVED USED USED_V1" for each card.
MEMORY='nvml-list | cut -d " " -f 4-7'

# So that the next job's GPUs have other numbers on the machine than in its fence.
occupy_gpu_0() {
    gpulot submit -- gpu-client touch occupied until finish
    eventually test -e occupied
}

@test "both forms of NVML's memory call show the lot, and what the job holds of it" {
    same "$(gpulot run --gpu-mem 2G -- sh -c "$MEMORY")" "2048 0 0 0"
    run -0 gpulot run --gpu-mem 2G -- sh -c "gpu-client alloc 500 meminfo touch up until seen &
        gpu-client until up; $MEMORY; touch seen; wait"
    same "$(sort <<<"$output" | xargs)" "1348 2048 2048 0 700 700"
}

@test "a neighbour's memory and a dead process's are not shown as the job's" {
    export GPULOT_USE_GPUS=0
    gpulot submit --gpu-mem 4G -- gpu-client alloc 3000 touch up until finish
    eventually test -e up
    run -0 gpulot run --gpu-mem 2G -- sh -c "echo \$GPULOT_GPUS; gpu-client alloc 900; $MEMORY"
    same "$(xargs <<<"$output")" "$(of 1 '.gpus[0]') 2048 0 0 0"
}

@test "a nested run sees the smaller lot, and a whole card is shown as it is" {
    same "$(gpulot run --gpu-mem 2G -- gpulot run --gpu-mem 1G -- sh -c "$MEMORY")" "1024 0 0 0"
    same "$(gpulot run -- sh -c "$MEMORY")" "8192 256 0 256"
}

@test "an automatic lot shows the size that cuMemGetInfo does" {
    run -0 gpulot run --gpu-mem auto -- sh -c "gpu-client total; $MEMORY"
    same "${lines[1]%% *}" "${lines[0]}"
}

@test "without a kernel fence, only the job's own card shows the lot" {
    occupy_gpu_0
    run -0 gpulot run --fence environment --gpu-mem 2G -- sh -c 'echo $GPULOT_GPUS; nvml-list | cut -d " " -f 1,4'
    same "$(grep ' 2048$' <<<"$output")" "${lines[0]} 2048"
    same "$(grep -c ' 8192$' <<<"$output")" 3
}

@test "gpulot's own sampler reads the true figures, even when it starts inside a lot" {
    expected=$(gpulot gpus --json | jq -c 'map(.total_mib)')
    gpulot submit --gpu-mem 2G -- sh -c 'echo "$GPULOT_LOT" >lot; gpu-client touch up until finish'
    eventually test -e up
    inside=(env LD_PRELOAD="$BUILD/lib/gpulot/libgpulot-cap.so" GPULOT_LOT="$(cat lot)" GPULOT_HOME="$PWD/other")
    contains "$("${inside[@]}" nvml-list)" " 2048 "
    same "$("${inside[@]}" gpulot gpus --json | jq -c 'map(.total_mib)')" "$expected"
}

@test "a wrong value that a program inherits is corrected before it starts, with one note" {
    occupy_gpu_0
    for fence in "" environment; do
        run -0 --separate-stderr gpulot run ${fence:+--fence "$fence"} -- sh -c 'right=$CUDA_VISIBLE_DEVICES
            export CUDA_VISIBLE_DEVICES=7,0
            [ "$(printenv CUDA_VISIBLE_DEVICES 2>&1)" = "$right" ] && gpu-client count && gpu-client count'
        same "$(xargs <<<"$output")" "1 1"
        # shellcheck disable=SC2154
        same "$stderr" "gpulot: CUDA_VISIBLE_DEVICES=7,0 is not a list of this job's GPUs; using its own GPU instead"
    done
}

@test "a wrong value gets its note through system() too, unless the command replaces it" {
    script='import os, sys; os.environ["CUDA_VISIBLE_DEVICES"] = "7"; os.system(sys.argv[1])'
    run -0 --separate-stderr gpulot run -- python3 -c "$script" 'gpu-client count'
    same "$output" 1
    same "$stderr" "gpulot: CUDA_VISIBLE_DEVICES=7 is not a list of this job's GPUs; using its own GPU instead"
    same "$(gpulot run --gpus 2 -- python3 -c "$script" 'CUDA_VISIBLE_DEVICES=1 gpu-client count' 2>&1)" 1
}

@test "a wrong value that is replaced by a right one before CUDA starts gets no note" {
    same "$(gpulot run --gpus 2 -- env CUDA_VISIBLE_DEVICES=7 env CUDA_VISIBLE_DEVICES=1 gpu-client count 2>&1)" 1
    printf '#!/bin/sh\nCUDA_VISIBLE_DEVICES=7 srun gpu-client count\n' >job.sbatch
    gpulot submit --gpus 1 job.sbatch
    gpulot wait
    same "$(gpulot logs 1)" 1
}

@test "a value that narrows the job's GPUs, to some or to none, is inherited as it is" {
    for value in 1 1,0 "" -1; do
        same "$(gpulot run --gpus 2 -- env CUDA_VISIBLE_DEVICES="$value" printenv CUDA_VISIBLE_DEVICES)" "$value"
    done
}

@test "what a program counts before CUDA starts is what CUDA gives it" {
    occupy_gpu_0
    stranger=$(gpulot gpus --json | jq -r '.[0].uuid')
    for fence in "" environment; do
        for gpus in 0 1 2; do
            run -0 gpulot run ${fence:+--fence "$fence"} --gpus "$gpus" -- "$PYTHON" -S "$COUNT" \
                unset 0 1 2 7 0,1 1,0 3,2 0,1,2,3 4,5,6,7 "1, 2" 2,-1 -1 "" "$stranger"
        done
    done
}

@test "a process that has set a right value sees NVML as it is" {
    run -0 gpulot run --gpus 2 -- "$PYTHON" -S "$COUNT" --show 1
    same "$output" "NVML has 2"
    run -0 gpulot run --gpus 2 -- "$PYTHON" -S "$COUNT" --show 2,3
    same "${lines[-1]}" "NVML has 4"
}
