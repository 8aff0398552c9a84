#!/usr/bin/env bash
# Suspending and resuming: by hand, and for a job of a higher priority.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

# card_use_is OPERATOR MIB
card_use_is() {
    local used
    used=$(nvml_column 6)
    echo "the card has $used MiB in use"
    test "$used" "$1" "$2"
}

memory_leaves_and_returns() {
    need_checkpoints
    local halfway=$(($(nvml_column 6) + 1000))
    gpulot submit --name plain --gpu-mem 3G -- gpu-client alloc 2000 train 1 steps until go check &&
        within 20 test -s steps && card_use_is -gt "$halfway" &&
        gpulot suspend plain && within 5 card_use_is -lt "$halfway" &&
        gpulot run --no-wait -- gpu-client alloc 1000 check &&
        gpulot resume plain && within 10 card_use_is -gt "$halfway" && touch go && gpulot wait plain
}

# Trains twice, and returns when `calm` has ended and `disturbed` is half way.
start_training() {
    need_framework torch
    need_checkpoints
    touch calm.go
    gpulot submit --name calm --gpu-mem 3G -- python3 "$here/train.py" calm &&
        gpulot submit --name disturbed --gpu-mem 3G "$@" -- python3 "$here/train.py" disturbed &&
        gpulot wait calm && within 30 grep -qx 200 disturbed.steps
}

ends_as_undisturbed() {
    local digest
    touch disturbed.go
    gpulot wait disturbed && digest=$(gpulot logs calm | grep -xE '[0-9a-f]{64}') &&
        prints "$digest" grep -xE '[0-9a-f]{64}' <(gpulot logs disturbed) && prints 1 job_field disturbed attempts
}

by_hand() {
    start_training && gpulot suspend disturbed && gpulot resume disturbed && ends_as_undisturbed
}

by_priority() {
    start_training --preemptible && gpulot submit --name urgent --priority 1 -- gpu-client alloc 1000 check &&
        gpulot wait urgent && ends_as_undisturbed
}

check --shared --limit 90 "a PyTorch run that is suspended and resumed ends with the same weights" by_hand
check "a suspended job's memory leaves the card, and comes back" memory_leaves_and_returns
check --limit 90 "a PyTorch run that makes way for a higher priority ends with the same weights" by_priority
