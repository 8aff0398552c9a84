#!/usr/bin/env bash
# Each framework stops at the lot with its usual error, NVML's figure stays within 3% of the lot,
# and a neighbour on the same card trains on.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

LOT_MIB=4096

# appears FILE PID: waits for the file as long as the process lives.
appears() {
    until [[ -s $1 ]]; do
        kill -0 "$2" 2>/dev/null || return
        sleep 0.05
    done
}

# used_by PID CARD_USED_BEFORE: where NVML's pids are not ours, the growth of the card's figure,
# which says nothing while other checks share the card.
used_by() {
    local mib
    mib=$(nvml-list processes | awk -v pid="$1" '$2 == pid && $3 != "unknown" { print $3; exit }')
    [[ $mib ]] || ((CHECKS_AT_ONCE == 1)) || return
    echo "${mib:-$(($(nvml_column 6) - $2))}"
}

# stops_at_the_lot COMMAND...: on its usual error, the command writes its pid to the file `full`,
# and keeps its memory until the file `measured` exists.
stops_at_the_lot() {
    local before job used
    need_room "$LOT_MIB"
    before=$(nvml_column 6)
    gpulot run --gpu-mem "$LOT_MIB" -- "$@" &
    job=$!
    appears full "$job" || return
    used=$(used_by "$(<full)" "$before") || skip "NVML gives no figure for the process; try --jobs 1"
    touch measured
    wait "$job" || return
    echo "NVML shows $used MiB in a lot of $LOT_MIB MiB" | note
    ((used > LOT_MIB * 3 / 4 && used <= LOT_MIB * 103 / 100))
}

# framework_stops MODULE [NAME=VALUE...]
framework_stops() {
    need_framework "$1"
    stops_at_the_lot env "${@:2}" python3 "$here/workload.py" "$1"
}

plain_client_stops() {
    stops_at_the_lot sh -c 'exec gpu-client fill $((2 * GPULOT_GPU_MEM)) pid until measured >full'
}

static_runtime_stops() {
    ! $SIMULATED || skip "the CUDA runtime needs a real card"
    need_program nvcc
    nvcc -cudart static -o static-runtime "$here/../cap-clients/static-runtime.c" ||
        skip "nvcc cannot build a program here"
    stops_at_the_lot ./static-runtime
}

neighbour_trains_on() {
    need_framework torch
    need_room $((LOT_MIB + 2048))
    gpulot run --gpu-mem 2G -- python3 "$here/workload.py" train &
    local neighbour=$!
    appears training "$neighbour" && plain_client_stops && touch stop && wait "$neighbour"
}

# kind_is_capped ROUTE KIND
kind_is_capped() {
    need_room "$LOT_MIB"
    prints "refused ok refused ok" gpulot run --gpu-mem "$LOT_MIB" -- \
        cap-client "$1" "$2" 4200 "$2" 2400 plain 2400 free plain 2400
}

# newer_kind_is_capped LEAST_DRIVER KIND
newer_kind_is_capped() {
    need_driver "$1"
    kind_is_capped address-v2 "$2"
}

green_context_counts() {
    need_driver 550
    need_room "$LOT_MIB"
    prints "ok refused ok" gpulot run --gpu-mem "$LOT_MIB" -- \
        cap-client address-v2 green plain $((LOT_MIB - 32)) plain 2400
}

framework() {
    check --shared --limit 90 "$1 stops at the lot" framework_stops "${@:2}"
}

framework PyTorch torch PYTORCH_CUDA_ALLOC_CONF=backend:native
framework "PyTorch with expandable segments" torch PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
framework "PyTorch with cudaMallocAsync" torch PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync
framework CuPy cupy
# JAX keeps to a share of what it takes for the card. With more than all of it, the cap must act.
framework JAX jax XLA_PYTHON_CLIENT_PREALLOCATE=false XLA_PYTHON_CLIENT_MEM_FRACTION=2
framework Numba numba
check --shared "a program with the CUDA runtime linked in stops at the lot" static_runtime_stops
check --shared "a plain client stops at the lot" plain_client_stops
check --shared --limit 90 "a neighbour trains on while a job is refused memory" neighbour_trains_on

for kind in plain pitched managed async cached pooled virtual mapped retained array volume mipmap \
    graph captured; do
    check --shared --limit 30 "$kind memory stops at the lot" kind_is_capped address-v2 "$kind"
done
for kind in managed-default managed-pooled managed-cached; do
    check --shared --limit 30 "$kind memory stops at the lot" newer_kind_is_capped 580 "$kind"
done
check --shared --limit 30 "a green context counts towards the lot" green_context_counts
for route in linked dlsym address address-v2+per-thread; do
    check --shared --limit 30 "a program that reaches the driver by '$route' stops at the lot" \
        kind_is_capped "$route" async
done
