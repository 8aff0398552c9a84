#!/usr/bin/env bats
# Unmodified nvidia-ml-py, gpustat and cuda-bindings on the simulator, outside a lot and inside one.
# shellcheck disable=SC2016

load common

setup() {
    nvidia_sandbox
    machine --gpus 2x8G,1x24G
    GPUSTAT=("$PYTHON" -m gpustat)
}

teardown() {
    end_everything
}

# A process outside gpulot with 1000 MiB and a context on the 24G card, as $NEIGHBOUR.
neighbour() {
    in_background gpu-client alloc 1000 touch neighbour hold
    NEIGHBOUR=$!
    eventually test -e neighbour
}

# in_lot COMMAND...: runs it in a 2G lot on the 24G card, while its job holds 300 MiB and a context.
in_lot() {
    GPULOT_USE_GPUS=2 gpulot run --gpu-mem 2G -- bash -c '
        gpu-client alloc 300 touch holding hold >/dev/null &
        until [[ -e holding ]]; do sleep 0.02; done
        "$@"' - "$@"
}

# of_card_24 FILTER: applies it to the 24G card's part of the JSON list on standard input.
of_card_24() {
    jq -c "(.gpus? // .)[] | select(.name == \"Simulated 24 GiB\") | $1"
}

@test "nvidia-ml-py describes each card, its memory and its processes" {
    neighbour
    "$PYTHON" "$CLIENTS/describe_cards.py" >cards
    same "$(jq -c 'map(.index)' cards)" "[0,1,2]"
    same "$(jq -r '.[].uuid' cards)" "$(nvml-list | cut -d' ' -f2)"
    same "$(of_card_24 '[.memory, .memory_v2, .processes]' <cards)" \
        "[[24576,1456,23120],[24576,1200,23120,256],[[$NEIGHBOUR,\"gpu-client\",1200]]]"
}

@test "in a lot, nvidia-ml-py sees the lot in both forms of the memory call" {
    neighbour
    in_lot "$PYTHON" "$CLIENTS/describe_cards.py" >cards
    same "$(of_card_24 '[.memory, .memory_v2]' <cards)" "[[2048,500,1548],[2048,500,1548,0]]"
}

@test "gpustat shows every field of every card, and who uses them" {
    neighbour
    run -0 "${GPUSTAT[@]}" --debug --show-all --no-color
    lacks "$output" "??"
    lacks "$output" Error
    contains "$output" "1200 / 24576 MB | $(id -un):gpu-client/$NEIGHBOUR(1200M)"
    same "$("${GPUSTAT[@]}" --json | jq -c '[(.gpus | length), [.. | nulls]]')" "[3,[]]"
}

@test "gpustat marks a lost card, and shows the others" {
    touch "$GPULOT_SIM_FAULTS/lost-1"
    same "$("${GPUSTAT[@]}" --json | jq -c '.gpus | map(.name)')" \
        '["Simulated 8 GiB","((GPU is lost))","Simulated 24 GiB"]'
}

@test "in a lot, gpustat sees the lot" {
    neighbour
    same "$(in_lot "${GPUSTAT[@]}" --json | of_card_24 '[."memory.used", ."memory.total"]')" "[500,2048]"
}

@test "cuda-bindings takes each kind of memory up to the card's size, or in a lot up to the lot's" {
    local kind outcome='[.results, .free_mib, .total_mib]'
    for kind in plain managed async virtual; do
        echo "$kind:"
        same "$("$PYTHON" "$CLIENTS/allocate.py" --kind "$kind" 1024M 1024M | jq -c "$outcome")" \
            '[["SUCCESS","SUCCESS"],22072,24320]'
        same "$(gpulot run --gpu-mem 2G -- "$PYTHON" "$CLIENTS/allocate.py" --kind "$kind" 1024M 1024M 512M | jq -c "$outcome")" \
            '[["SUCCESS","ERROR_OUT_OF_MEMORY","SUCCESS"],312,2048]'
    done
    same "$("$PYTHON" "$CLIENTS/allocate.py" 24576M | jq -c .results)" '["ERROR_OUT_OF_MEMORY"]'
}

@test "cuda-bindings' own NVML module sees the card, or in a lot the lot" {
    local total='
from cuda.bindings import nvml
nvml.init_v2()
cards = map(nvml.device_get_handle_by_index_v2, range(nvml.device_get_count_v2()))
print(*(nvml.device_get_memory_info_v2(card).total >> 20 for card in cards if "24" in nvml.device_get_name(card)))'
    same "$("$PYTHON" -c "$total")" 24576
    same "$(in_lot "$PYTHON" -c "$total")" 2048
}
