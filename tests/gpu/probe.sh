#!/usr/bin/env bash
# The conformance probe. Its answers go into the report, which can then serve as a fixture.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

probe() {
    if [[ $CARD ]]; then
        export CUDA_VISIBLE_DEVICES=$CARD
        # The claim keeps other users' jobs away. The probe runs outside it, and runs even if
        # claiming is what fails on this machine.
        gpulot run --no-wait -- gpu-client touch claimed until probed &
        until [[ -e claimed ]] || ! kill -0 $! 2>/dev/null; do sleep 0.05; done
        [[ -e claimed ]] || wait $! || (($? != 75)) || skip "a job has just taken the card"
    fi
    driver-probe --time-limit 10 >&9
}

check --limit 90 "the probe comes to the end of each experiment" probe
