#!/usr/bin/env bash
# The fence and the ledger on real cards. One card is enough to show that a hidden node hides a
# GPU; which card a job reaches, and renumbering, take several.
# shellcheck disable=SC2016,SC2317

# shellcheck source=tests/gpu/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

nodes=${GPULOT_DEVICE_DIR:-/dev}
client=$(command -v gpu-client)
# Without the preloaded library, only the kernel can keep a client from a card.
bare=(env -u LD_PRELOAD -u CUDA_VISIBLE_DEVICES GPULOT_NO_PRELOAD=1 "$client")

prints() {
    local output
    output=$("${@:2}") || return
    [[ $output == "$1" ]] || {
        echo "expected '$1', got '$output'"
        return 1
    }
}

# on UUID LEVEL COMMAND...
on() {
    GPULOT_USE_GPUS=$1 gpulot run --fence "$2" -- "${@:3}"
}

reaches() {
    local uuid=$1 level=$2 list
    prints "$uuid" on "$uuid" "$level" gpu-client reach alloc 64 check || return
    for list in 0 1 0,1,2,3; do
        prints "$uuid" on "$uuid" "$level" env CUDA_VISIBLE_DEVICES=$list gpu-client uuids || return
    done
    prints "$uuid" on "$uuid" "$level" env -u CUDA_VISIBLE_DEVICES gpu-client uuids || return
    [[ $level == environment ]] || prints "$uuid" on "$uuid" "$level" "${bare[@]}" uuids
}

encode=(ffmpeg -nostdin -loglevel error -f lavfi -i testsrc=duration=1:size=640x480
    -c:v h264_nvenc -f null -)

# claim_is_a_lock UUID MINOR: the job holds locks on the node, and a queue with other state
# respects them until the job has ended.
claim_is_a_lock() {
    local rival=(env GPULOT_HOME="$PWD/rival" GPULOT_USE_GPUS="$1" gpulot run --no-wait -- true)
    local inode job result=0
    inode=$(stat -Lc %i "$nodes/nvidia$2")
    rm -f started finished
    on "$1" environment gpu-client touch started until finished &
    job=$!
    timeout 60 gpu-client until started &&
        grep -q "OFDLCK.*:$inode " /proc/locks && ! "${rival[@]}" || result=1
    touch finished
    wait "$job" && "${rival[@]}" && return "$result"
}

# The cards that this user may be handed, as "UUID MINOR".
mapfile -t cards < <(nvml-list | grep -Ff <(gpu-client uuids) | cut -d' ' -f2,3)
check "CUDA and NVML agree on some card" test "${#cards[@]}" -gt 0

for card in "${cards[@]}"; do
    check "a claim is a lock on $nodes/nvidia${card#* }" claim_is_a_lock "${card% *}" "${card#* }"
done

for level in namespace landlock environment; do
    if ! refusal=$(gpulot run --gpus 0 --fence $level -- true 2>&1) &&
        [[ $refusal == *"does not work here"* ]]; then
        skip "the $level fence" "$refusal"
        continue
    fi
    check "$level: a job with no GPU sees none" \
        prints 0 gpulot run --gpus 0 --fence $level -- env CUDA_VISIBLE_DEVICES=0 gpu-client count
    [[ $level == environment ]] || check "$level: the driver finds no card behind a hidden node" \
        prints 0 gpulot run --gpus 0 --fence $level -- "${bare[@]}" count
    for card in "${cards[@]}"; do
        uuid=${card% *}
        check "$level: a job given $uuid reaches it" reaches "$uuid" $level
        if ((GPU_COUNT < 2)); then
            skip "$level: renumbering, and video encoding beside hidden cards" "there is one GPU"
        elif ! CUDA_VISIBLE_DEVICES=$uuid "${encode[@]}" >/dev/null 2>&1; then
            skip "$level: video encoding on $uuid" "ffmpeg cannot use NVENC there even unfenced"
        else
            check "$level: video encoding works on $uuid" on "$uuid" $level "${encode[@]}"
        fi
    done
done
