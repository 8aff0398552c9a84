# shellcheck shell=bash disable=SC2034,SC2154 # tests/gpu/run and its parts share their variables
# Running the checks within the budget. A run is one check by one user, and is known by its index
# in the run_* arrays.

run_script=() run_number=() run_user=() run_shares=() run_limit=() run_title=()
run_pid=() run_started=() run_cut_short=() running=()
hung_scripts=$'\n' stop_reason=

# checks_of SCRIPT: prints SHARES, LIMIT and TITLE for each, with tabs between.
checks_of() {
    "$supervise" 10 - env CHECK_NUMBER= bash "$1" </dev/null
}

print_checks() {
    local script
    for script in "${scripts[@]}"; do
        basename "$script" .sh
        checks_of "$script" | cut -f 3 | sed 's/^/    /'
    done
}

plan_checks() {
    local script group shares limit title number user list=$work/results/list
    for script in "${scripts[@]}"; do
        group=$(basename "$script" .sh) number=0
        if ! checks_of "$script" >"$list" 2>"$list.errors" || [[ ! -s $list ]]; then
            report_result failed "$group: its checks can be listed"
            report_output "$list.errors"
            continue
        fi
        while IFS=$'\t' read -r shares limit title; do
            number=$((number + 1))
            for user in "${!user_labels[@]}"; do
                run_script+=("$script") run_number+=("$number") run_user+=("$user")
                run_shares+=("$shares") run_limit+=("$limit")
                run_title+=("[${user_labels[user]}] $group: $title")
            done
        done <"$list"
    done
}

# Each run has its own queue, drains and settings, so it cannot touch the caller's.
start_run() {
    local run=$1 user=${run_user[$1]} limit=${run_limit[$1]} left
    local directory=$work/${user_labels[user]}/$run result=$work/results/$run
    local variables=(
        "CHECK_NUMBER=${run_number[run]}" "CHECK_DIRECTORY=$directory"
        "PATH=$work/bin-${user_labels[user]}:${user_tops[user]}/lib/gpulot/clients:$PATH"
        "GPULOT_HOME=$directory/state" "GPULOT_SYSTEM_DIR=$directory/system" "GPULOT_USE_GPUS=$CARD"
        "XDG_CONFIG_HOME=$directory" "TMPDIR=$directory" GPULOT_GPU_MEM_DEFAULT=whole
        GPULOT_MAX_PER_GPU=0 GPULOT_KILL_GRACE=2s PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 LC_ALL=C
    )
    [[ ${user_accounts[user]} == - ]] ||
        variables+=("HOME=$work/user" "XDG_CACHE_HOME=$work/user/.cache" USER=daemon LOGNAME=daemon)
    left=$(seconds_left)
    ((limit <= left)) || limit=$((left > 1 ? left : 1)) run_cut_short[run]=true
    (cd / && exec "$supervise" "$limit" "${user_accounts[user]}" env "${variables[@]}" bash "${run_script[run]}") \
        </dev/null >"$result.output" 2>&1 8>"$result.notes" 9>"$result.answers" &
    run_pid[run]=$! run_started[run]=$SECONDS
    running+=("$run")
}

# finish_run RUN STATUS
finish_run() {
    local run=$1 title=${run_title[$1]} result=$work/results/$1 seconds=$((SECONDS - run_started[$1]))
    if (($2 == 0)); then
        report_result passed "$title ($seconds s)"
    elif (($2 == 77)); then
        report_result skipped "$title" "$(tail -n 1 "$result.output" | redact)"
    elif (($2 == 124)) && [[ $stop_reason || ${run_cut_short[run]} ]]; then
        report_result unreached "$title" "${stop_reason:-the time budget ran out} after $seconds s of it"
        report_output "$result.output"
    elif (($2 == 124)); then
        report_result failed "$title" "timed out after ${run_limit[run]} s"
        report_output "$result.output"
        hung_scripts+=${run_script[run]}$'\n'
    else
        report_result failed "$title ($seconds s)"
        report_output "$result.output"
    fi
    report_notes "$result" "$work/results/${run_script[run]##*/}-${run_number[run]}.seen"
}

# Waits until no more than that many runs are going on.
wait_for_runs() {
    local run still
    while ((${#running[@]} > $1)); do
        sleep 0.05
        still=()
        for run in "${running[@]}"; do
            if kill -0 "${run_pid[run]}" 2>/dev/null; then
                still+=("$run")
            else
                wait "${run_pid[run]}"
                finish_run "$run" $?
            fi
        done
        running=("${still[@]}")
    done
}

interrupt() {
    local pid
    stop_reason="it was interrupted"
    for pid in $(jobs -pr); do
        kill -TERM "$pid" 2>/dev/null
    done
}

wait_for_room() {
    if [[ ${run_shares[$1]} == true && ${run_shares[${running[0]:-$1}]} == true ]]; then
        wait_for_runs $((CHECKS_AT_ONCE - 1))
    else
        wait_for_runs 0
    fi
}

# Somebody may have started a job or drained the card since the last group.
look_again_before() {
    [[ ${run_script[$1]} != "${looked_for:=${run_script[$1]}}" && ${#running[@]} == 0 ]] || return 0
    looked_for=${run_script[$1]}
    look_at_cards
}

# The probe and the doctor have something to say even where gpulot finds no card.
can_run_without_card() {
    ((${#cards[@]} == 0)) && [[ ${run_script[$1]} == */probe.sh || ${run_script[$1]} == */doctor.sh ]]
}

start_or_give_up() {
    (($(seconds_left) > 0)) || : "${stop_reason:=the time budget ran out}"
    [[ $stop_reason ]] || look_again_before "$1"
    if [[ $stop_reason ]]; then
        report_result unreached "${run_title[$1]}" "$stop_reason"
    elif [[ $no_card_reason ]] && ! can_run_without_card "$1"; then
        report_result unreached "${run_title[$1]}" "$no_card_reason"
    else
        start_run "$1"
    fi
}

# Once a check has hung, the rest of its group may well hang too. They go last, so that they cannot
# use up the time of the other groups.
run_checks() {
    local run postponed=()
    for run in "${!run_script[@]}"; do
        wait_for_room "$run"
        if [[ $hung_scripts == *$'\n'"${run_script[run]}"$'\n'* ]]; then
            postponed+=("$run")
        else
            start_or_give_up "$run"
        fi
    done
    for run in "${postponed[@]}"; do
        wait_for_room "$run"
        start_or_give_up "$run"
    done
    wait_for_runs 0
}
