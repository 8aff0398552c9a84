#!/usr/bin/env bash
# The fence. One card is enough to show that a hidden node hides a GPU; which card a job reaches,
# and renumbering, take several.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

# Without the preloaded library, only the kernel can keep a client from a card.
BARE=(env -u LD_PRELOAD -u CUDA_VISIBLE_DEVICES GPULOT_NO_PRELOAD=1 gpu-client)
ENCODE=(ffmpeg -nostdin -loglevel error -f lavfi -i testsrc=duration=1:size=640x480
    -c:v h264_nvenc -f null -)

need_level() {
    local refusal
    refusal=$(gpulot run --gpus 0 --fence "$1" -- true 2>&1) ||
        [[ $refusal != *"does not work here"* ]] || skip "$refusal"
}

# on UUID LEVEL COMMAND...
on() {
    GPULOT_USE_GPUS=$1 gpulot run --gpu-mem 2G --fence "$2" -- "${@:3}"
}

no_gpu_sees_none() {
    need_level "$1"
    prints 0 gpulot run --gpus 0 --fence "$1" -- env CUDA_VISIBLE_DEVICES=0 gpu-client count || return
    [[ $1 == environment ]] || prints 0 gpulot run --gpus 0 --fence "$1" -- "${BARE[@]}" count
}

# reaches_only LEVEL UUID
reaches_only() {
    local level=$1 uuid=$2 list
    [[ $uuid ]] || skip "there is no second idle card"
    need_level "$level"
    prints "$uuid" on "$uuid" "$level" gpu-client reach alloc 64 check || return
    for list in 0 1 0,1,2,3; do
        prints "$uuid" on "$uuid" "$level" env CUDA_VISIBLE_DEVICES=$list gpu-client uuids || return
    done
    prints "$uuid" on "$uuid" "$level" env -u CUDA_VISIBLE_DEVICES gpu-client uuids || return
    [[ $level == environment ]] || prints "$uuid" on "$uuid" "$level" "${BARE[@]}" uuids
}

encodes_video() {
    [[ $OTHER_CARD ]] || skip "there is no second idle card"
    ! $SIMULATED || skip "video encoding needs a real card"
    need_program ffmpeg
    need_level "$1"
    CUDA_VISIBLE_DEVICES=$OTHER_CARD "${ENCODE[@]}" || skip "ffmpeg cannot use NVENC even without a fence"
    on "$OTHER_CARD" "$1" "${ENCODE[@]}"
}

for level in namespace landlock environment; do
    check --shared "$level: a job with no GPU sees none" no_gpu_sees_none $level
    check --shared "$level: a job reaches its card and no other" reaches_only $level "$CARD"
    check --shared "$level: so does a job on a second card" reaches_only $level "$OTHER_CARD"
    check --shared "$level: video encoding works beside hidden cards" encodes_video $level
done
