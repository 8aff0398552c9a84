#!/usr/bin/env bash
# What a program in a lot sees, whatever its script has done to the environment.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

LOT_MIB=2048

in_lot() {
    gpulot run --gpu-mem "$LOT_MIB" "$@"
}

cap_outlasts_own_preload() {
    prints "refused ok" in_lot -- bash -c 'export LD_PRELOAD=libm.so.6; gpu-client try 3000 try 512' &&
        in_lot -- bash -c 'export LD_PRELOAD=libm.so.6; cat /proc/self/maps' | grep -E '/libm[.-]'
}

# The driver itself may be found only through LD_LIBRARY_PATH.
cap_outlasts_empty_environment() {
    prints "$CARD refused ok" in_lot --fence environment -- \
        env -i "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" "$(command -v gpu-client)" reach try 3000 try 512
}

nvml_shows_the_lot() {
    local total used
    read -r _ _ _ total _ used _ < <(in_lot -- bash -c '
        gpu-client alloc 512 touch up hold &
        until [[ -e up ]]; do kill -0 $! && sleep 0.05 || exit; done
        nvml-list' | grep -F "$CARD")
    echo "NVML shows $used of $total MiB"
    ((total == LOT_MIB && used >= 512 && used < LOT_MIB))
}

nvidia_smi_shows_the_lot() {
    need_program nvidia-smi
    prints "$LOT_MIB" in_lot -- nvidia-smi -i "$CARD" --query-gpu=memory.total --format=csv,noheader,nounits &&
        in_lot -- nvidia-smi >table && cat table && grep -q " ${LOT_MIB}MiB" table
}

# pytorch_counts_one SHELL-CODE: with the default fence and with the weakest.
pytorch_counts_one() {
    need_framework torch
    prints "1 1" in_lot -- bash -c "$1" "$here/workload.py" &&
        prints "1 1" in_lot --fence environment -- bash -c "$1" "$here/workload.py"
}

check --shared "the cap holds after export LD_PRELOAD, and that library is loaded too" cap_outlasts_own_preload
check --shared "the cap and the environment fence hold after env -i" cap_outlasts_empty_environment
check --shared "NVML shows the lot" nvml_shows_the_lot
check --shared "nvidia-smi shows the lot" nvidia_smi_shows_the_lot
check --shared --limit 90 "PyTorch counts one GPU after inheriting a wrong CUDA_VISIBLE_DEVICES" \
    pytorch_counts_one 'CUDA_VISIBLE_DEVICES=64 python3 "$0" count'
check --shared --limit 90 "PyTorch counts one GPU after Python sets a wrong CUDA_VISIBLE_DEVICES" \
    pytorch_counts_one 'python3 "$0" count 64'
