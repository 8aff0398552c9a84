#!/usr/bin/env bash
# The work that gpulot is for: generated sbatch scripts share a card in 2 GiB lots. Each script sets
# its own LD_PRELOAD and a wrong CUDA_VISIBLE_DEVICES.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

JOBS=12
LOT_MIB=2048

write_scripts() {
    local script n=0 libraries=(libm.so.6 libdl.so.2 librt.so.1 libutil.so.1)
    bash "$here/../../scripts/make-jobs" "$JOBS" jobs || return
    for script in jobs/*.sbatch; do
        n=$((n + 1))
        sed -i "/^module load/a export LD_PRELOAD=${libraries[n % 4]} CUDA_VISIBLE_DEVICES=$((64 + n))" "$script"
        grep -q '^export LD_PRELOAD' "$script" || return
    done
}

jobs_share_the_card() {
    (($(card_field jobs) >= 2)) || [[ -e results/fail ]]
}

# runs_each_once SHELL-CODE: that is the scripts' program. It must wait for the file `go`.
runs_each_once() {
    need_room $((2 * LOT_MIB))
    mkdir bin
    printf '#!/bin/sh\necho "$1" >>runs\n%s\n' "$1" >bin/analyse
    chmod +x bin/analyse
    write_scripts && PATH=$PWD/bin:$PATH gpulot submit --gpu-mem "$LOT_MIB" jobs/*.sbatch >/dev/null &&
        within 30 jobs_share_the_card && touch go && gpulot wait || return

    local peaks
    peaks=$(gpulot queue --all --json | json_values peak_mib | sort -n)
    tail -n 15 results/clip-0001.log
    echo "peaks in MiB: ${peaks//$'\n'/ }"
    prints "$JOBS" grep -c '' runs && prints "$JOBS" grep -c '' <(ls results/done) &&
        (($(head -n 1 <<<"$peaks") > 512 && $(tail -n 1 <<<"$peaks") <= LOT_MIB * 103 / 100))
}

with_plain_client() {
    runs_each_once 'test "$(gpu-client reach try 3000 alloc 800 check until go | xargs)" = "$CARD refused"'
}

with_pytorch() {
    need_framework torch
    runs_each_once "exec python3 '$here/workload.py' analyse"
}

check "$JOBS scripts run once each, within their lots" with_plain_client
check --limit 120 "$JOBS scripts train with PyTorch once each, within their lots" with_pytorch
