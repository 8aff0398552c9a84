#!/usr/bin/env bats
# docs/how-to/slurm-wrong-gpu.md, as it is typed, with and without the plugin. The nodes have four
# GPUs and a display card, and Slurm constrains no devices.
# shellcheck disable=SC2016

load plugin
load wrong-gpu

setup_file() {
    # shellcheck disable=SC2034
    NODE_OPTIONS=(--gpus 4x8G --display-card)
    plugin_prepare
    ln -s /dev/null "$CLUSTER/dev/nvidia4"
    add_partition_of_n1
    nodes_start
}

teardown_file() { nodes_stop; }

setup() {
    plugin_login
    write_programs
    DISPLAY_CARD=$(card n1 0)
    COMPUTE_CARDS=$(card n1 1,2,3,4 | sort)
    : >"$CLUSTER/plugstack.conf"
}

teardown() { plugin_logout; }

@test "a program that always takes GPU 0 gets its own, under gpulot run or the plugin" {
    local plain
    plain=$(how_to 'takes GPU 0' 2)
    all_on_one_gpu "$plain"
    same "$(gpus_seen "$(how_to 'takes GPU 0' 1)")" "$COMPUTE_CARDS"
    plugstack
    same "$(gpus_seen "$plain")" "$COMPUTE_CARDS"
}

@test "SLURM_JOB_GPUS names the job's own card, under gpulot run or the plugin" {
    sed -i 's/^CUDA_VISIBLE_DEVICES=0 exec gpu-client/exec gpu-client device $SLURM_JOB_GPUS/' analyse
    same "$(gpus_seen "$(how_to 'takes GPU 0' 1)")" "$COMPUTE_CARDS"
    plugstack
    same "$(gpus_seen "$(how_to 'takes GPU 0' 2)")" "$COMPUTE_CARDS"
}

@test "four jobs that look for a free GPU in the same instant each find the one they were granted" {
    cp train analyse
    all_on_one_gpu "$(how_to 'takes GPU 0' 2)"
    same "$(gpus_seen "$(how_to 'takes GPU 0' 1)")" "$COMPUTE_CARDS"
    plugstack
    same "$(gpus_seen "$(how_to 'takes GPU 0' 2)")" "$COMPUTE_CARDS"
}

@test "a display card that gres.conf leaves out is found by check, and hidden from jobs" {
    local check
    check="$(how_to 'display card' 1) --node n1"
    same "$(sinfo -h -p one -o %G | grep -o "gpu:[^,]*")" gpu:simulated_8_gib:4
    run -1 on n1 sh -c "$check"
    contains "$output" "GPU 0 (nvidia0, Simulated display card) is missing from gres.conf, so every job can reach it"
    run -0 eval "$(how_to 'display card' 2)"
    contains "$output" "$DISPLAY_CARD"
    CUDA_DEVICE_ORDER=PCI_BUS_ID run -0 eval "$(how_to 'display card' 3)"
    same "$output" "GPU 0: Simulated 8 GiB (UUID: $(card n1 1))"

    plugstack
    run -0 on n1 sh -c "$check"
    contains "$output" "no job gets it; the plugin hides it"
    run -0 eval "$(how_to 'display card' 2)"
    same "$output" "GPU 0: Simulated 8 GiB (UUID: $(card n1 1))"
    CUDA_DEVICE_ORDER=PCI_BUS_ID run -0 srun --gres=gpu:4 gpu-client uuids
    same "$(sort <<<"$output")" "$COMPUTE_CARDS"
    run -0 srun env -u CUDA_VISIBLE_DEVICES gpu-client count
    same "$output" 0
}
