#!/usr/bin/env bash
# Claims, drains and the figures of `gpulot gpus`.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

size_matches_nvidia_smi() {
    need_program nvidia-smi
    prints "$(card_field total_mib)" nvidia-smi -i "$CARD" --query-gpu=memory.total --format=csv,noheader,nounits
}

# The rival has its own home, so it can know of the first job only from the device node.
claim_is_a_lock() {
    local rival=(env GPULOT_HOME="$PWD/rival" gpulot run --no-wait --gpu-mem 1G -- true) node job
    node=$(node_of "$CARD") || skip "the card has no node of its own"
    gpulot run -- gpu-client touch started until finished &
    job=$!
    within 20 test -e started || return
    grep "OFDLCK.*:$(stat -Lc %i "$node") " /proc/locks || { echo "$node has no lock" && return 1; }
    "${rival[@]}"
    (($? == 75)) && touch finished && wait "$job" && "${rival[@]}"
}

# holders_of NODE: the names of this check's processes that have it open.
holders_of() {
    local pid descriptor
    for pid in $(own_processes); do
        for descriptor in "/proc/$pid/fd"/*; do
            [[ ! $descriptor -ef $1 ]] || cat "/proc/$pid/comm"
        done
    done 2>/dev/null | sort -u
}

drained_card_is_let_go() {
    local node
    node=$(node_of "$CARD") || skip "the card has no node of its own"
    gpulot submit --gpu-mem 1G -- gpu-client alloc 64 touch up until finished && within 20 test -e up || return
    [[ $(holders_of "$node") ]] || { echo "even a running job does not seem to hold $node" && return 1; }
    touch finished
    # A job that waits for the card keeps the daemon at work.
    gpulot wait && gpulot drain "$CARD" && gpulot submit --gpu-mem 1G -- gpu-client alloc 64 check &&
        within 10 prints "" holders_of "$node" && gpulot undrain "$CARD" && gpulot wait
}

# counted_once FREE_MIB_BEFORE: from one reading, which must be late enough to show the memory.
counted_once() {
    local reading
    reading=$(gpulot gpus --json | grep -F "$CARD")
    echo "$reading"
    (($(json_values used_mib <<<"$reading") >= 600 && $(json_values free_mib <<<"$reading") >= $1 - 2048 - 128))
}

managed_memory_counts_once() {
    need_room 4096
    local before
    before=$(card_field free_mib)
    gpulot submit --gpu-mem 2G -- gpu-client resident 600 touch up hold && within 20 test -e up &&
        within 10 managed_is_measured && within 10 counted_once "$before"
}

managed_is_measured() {
    (($(card_field used_mib) >= $(nvml_column 6) - 64))
}

check "gpulot gpus gives the size that nvidia-smi gives" size_matches_nvidia_smi
check "a claim is a lock on the card's node, which a gpulot with another home respects" claim_is_a_lock
check "no process keeps a drained card's node open, and jobs run after undrain" drained_card_is_let_go
check "managed memory in a lot is counted once" managed_memory_counts_once
