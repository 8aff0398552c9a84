#!/usr/bin/env bash
# Idle jobs: telling them from busy ones, parking them and waking them.
# shellcheck source=lib.sh disable=SC2016,SC2317
source "$(dirname "$0")/lib.sh"

export GPULOT_SIM_LOAD=0
PARK=(--idle 2s --on-idle park)
names=()

shows() {
    gpulot show "$1" | grep -q "$2"
}

has_finished() {
    [[ $(job_field "$1" state) != running && $(job_field "$1" state) != pending ]]
}

# for_all COMMAND...: runs it with each job's name as its first argument.
for_all() {
    local name
    for name in "${names[@]}"; do
        "$1" "$name" "${@:2}" || return
    done
}

has_made() {
    [[ -e $1.$2 ]] || has_finished "$1"
}

make_file() {
    touch "$1.$2"
}

# start_notebook NAME FRAMEWORK OPTION...: leaves out a framework that cannot run here.
start_notebook() {
    (need_framework "$2") | note
    ((PIPESTATUS[0] == 0)) || return 0
    names+=("$1")
    gpulot submit --name "$1" --gpu-mem 2G "${@:3}" -- python3 "$here/notebook.py" "$2" "$1"
}

# Counts a job's threads by name, system call and kernel function.
describe_threads() {
    local thread call
    for thread in "/proc/$(job_field "$1" pid)/task/"*; do
        read -r call _ <"$thread/syscall"
        echo "$(<"$thread/comm") call=$call $(<"$thread/wchan")"
    done 2>&1 | sort | uniq -c | sort -n | head -n 12 | tr -s ' \n' ' '
}

# describe NAME WHEN
describe() {
    echo "$1, $2: $(gpulot show "$1" | sed -n 's/^\(state\|now\|parked\) *//p' | tr '\n' ';')" \
        "$(gpulot logs "$1" | grep -o 'since .*' | tr '\n' ';')"
}

explain_failure() {
    describe "$1" "at the failure"
    has_finished "$1" && return
    echo "$1, threads: $(describe_threads "$1")"
    local pid
    pid=$(job_field "$1" pid)
    [[ $1 == linked ]] || ! ((pid > 1)) || kill -USR1 "$pid"
    sleep 0.3
    gpulot logs "$1" | tail -n 6
}

# `linked` and `late` are woken only if the keeper sees them wait in the driver: the first is linked
# with it, and the second gets its policy after it has looked the driver's functions up.
start_jobs() {
    names=(linked)
    gpulot submit --name linked --gpu-mem 2G "${PARK[@]}" -- gpu-client alloc 500 put 42 \
        touch linked.ready until linked.ping touch linked.pong until linked.go expect 42 &&
        start_notebook torch torch "${PARK[@]}" && start_notebook cupy cupy "${PARK[@]}" &&
        start_notebook jax jax "${PARK[@]}" && start_notebook late torch &&
        within 40 for_all has_made ready && gpulot update "${PARK[@]}" "${names[@]}"
}

park_all() {
    gpulot submit --name batch -- gpu-client alloc 1000 touch batch.ready until batch.end &&
        within 25 test -e batch.ready && for_all make_file ping && within 5 for_all has_made pong &&
        sleep 1 && for_all describe "left alone" | note && for_all shows 'until its next CUDA call'
}

wake_all() {
    local have_asked=true
    for_all make_file ping && for_all make_file go
    within 5 for_all shows 'waiting for room to wake' || have_asked=false
    echo "linked, threads while it waits: $(describe_threads linked)" | note
    touch batch.end && within 20 for_all has_finished && for_all describe "in the end" | note &&
        gpulot wait "${names[@]}" && $have_asked
}

parked_and_woken() {
    need_checkpoints
    local is_right=true
    # A stage that fails for one job still tells how the others fare in the next.
    start_jobs || is_right=false
    park_all || is_right=false
    wake_all || is_right=false
    $is_right && return
    for_all explain_failure | note
    return 1
}

idle_beside_busy() {
    need_framework torch
    need_room 6144
    gpulot submit --name busy --gpu-mem 3G -- python3 "$here/workload.py" busy &&
        within 40 test -e busy && gpulot update --idle 2s --on-idle end busy &&
        gpulot submit --name idle --gpu-mem 2G --idle 3s -- gpu-client alloc 100 hold &&
        within 15 shows idle 'idle for' && prints running job_field busy state
}

check --limit 120 "idle jobs are parked, answer meanwhile, and wake with their data" parked_and_woken
check "an idle job is told from a busy one on the same card" idle_beside_busy
