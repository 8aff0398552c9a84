#!/usr/bin/env bash
# gpulot doctor.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

finds_no_problem() {
    gpulot doctor --patience 15 >found
    local status=$?
    grep -vE '^ok *(state|daemon) |^$' found | note
    ((status == 0)) && grep -q '^ok *fence *a job' found && grep -q '^ok *cap' found
}

check "the doctor tries the fence and the cap, and finds no problem" finds_no_problem
