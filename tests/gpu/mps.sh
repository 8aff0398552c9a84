#!/usr/bin/env bash
# --mps on a real card. One check makes a kernel fault, which the driver logs as an Xid.
# shellcheck source=lib.sh disable=SC2016
source "$(dirname "$0")/lib.sh"

if ! command -v nvidia-cuda-mps-control >/dev/null; then
    skip "jobs run under MPS" "MPS is not installed"
    exit
fi
CUDA_VISIBLE_DEVICES=$(gpulot run --gpu-mem 1G -- gpu-client reach)
export CUDA_VISIBLE_DEVICES

within_a_minute() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.1
    done
}

# client NAME STEP...: a job that is a client by the time this returns.
client() {
    gpulot submit --mps --gpu-mem 1G --name "$1" -- gpu-client mps launch sync touch "$1.ready" "${@:2}" &&
        within_a_minute test -e "$1.ready"
}

# attempts_are NAME "1 0": whether each was a client of MPS.
attempts_are() {
    gpulot logs "$1"
    [[ $(gpulot logs "$1" | grep -x '[01]' | paste -sd ' ') == "$2" ]]
}

the_server_lists_its_client() {
    gpulot run --mps --gpu-mem 1G -- bash -c '
        gpu-client launch touch listed.ready until listed.end &
        until [[ -e listed.ready ]]; do kill -0 $! && sleep 0.1 || exit; done
        server=$(nvidia-cuda-mps-control <<<get_server_list)
        nvidia-cuda-mps-control <<<"get_client_list $server" | grep -x $!'
}

cap_and_fence_hold() {
    local output
    output=$(gpulot run --mps --gpu-mem 2G -- env -u CUDA_VISIBLE_DEVICES gpu-client mps uuids try 2048 try 512)
    echo "$output"
    [[ ${output//$'\n'/ } == "1 $CUDA_VISIBLE_DEVICES refused ok" ]]
}

the_watchdog_sees_clients() {
    timeout 30 gpulot run --mps --gpu-mem 1G -- env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 3000 hold
    (($? == 137))
}

victims_run_again() {
    client victim until crashed launch sync && client culprit trap sync &&
        within_a_minute attempts_are culprit "1 0" >/dev/null || return
    touch crashed
    timeout 60 gpulot wait victim && attempts_are victim "1 0" && ! timeout 60 gpulot wait culprit
}

cancelling_spares_the_others() {
    client bystander until cancelled launch sync || return
    gpulot submit --mps --gpu-mem 2G --name busy -- python3 -c '
import torch
x = torch.randn(4096, 4096, device="cuda")
(x @ x).sum().item()
open("busy.ready", "w").close()
while True:
    x @ x'
    within_a_minute test -e busy.ready && gpulot cancel busy || return
    timeout 60 gpulot wait busy
    touch cancelled
    timeout 60 gpulot wait bystander && attempts_are bystander 1
}

nothing_is_left() {
    local pid
    for pid in $(pgrep -u "$UID" -x 'gpulot-mps|nvidia-cuda-mps'); do
        ! grep -qsxzF "GPULOT_HOME=$GPULOT_HOME" "/proc/$pid/environ" || return
    done
}

check "a job is a client of a server that gpulot started" the_server_lists_its_client
check "cap and fence hold under MPS" cap_and_fence_hold
check "a client that gets round the cap is ended" the_watchdog_sees_clients
what="cancelling a job in the middle of a kernel spares the others"
if has_python_module torch; then
    check "$what" cancelling_spares_the_others
else
    skip "$what" "PyTorch is not installed"
fi
check "after a fault its victim runs again, and the culprit fails alone" victims_run_again
check "the service ends after its last job" within_a_minute nothing_is_left
