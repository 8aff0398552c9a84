# shellcheck shell=bash disable=SC2034,SC2154 # tests/gpu/run and its parts share their variables
# The report, which goes to standard output and to the log. Whatever text comes from the machine or
# from a check passes through `redact` first.

OUTPUT_LINES=30
passed=0 failed=0 skipped=0 unreached=0 failures=()

report() {
    printf '%s\n' "$@" >>"$log"
    printf '%s\n' "$@" 2>/dev/null
}

# report_lines PREFIX: for each line of standard input.
report_lines() {
    local line
    while IFS= read -r line; do
        report "$1$line"
    done
}

# Writes the table that redact.awk reads. The order matters, since one path may lie inside another.
collect_private_names() {
    local name home uid line
    {
        printf 'path\t%s\t%s\n' "$work" WORK "$top" PREFIX "$source_root" SOURCE
        printf 'path\t%s\t~\n' "$HOME" "$(cd 2>/dev/null && pwd -P)" ~root
        printf 'word\t%s\tHOST\n' "$(uname -n)" "$(uname -n | cut -d . -f 1)"
        printf 'word\t%s\tUSER\n' "$(id -un 2>/dev/null)" "$USER" "$LOGNAME" "$SUDO_USER"
        while IFS=: read -r name _ uid _ _ home _; do
            [[ $uid =~ ^[0-9]{4,}$ && $uid != 65534 ]] || continue
            printf 'path\t%s\t~\nword\t%s\tUSER\n' "$home" "$name"
        done </etc/passwd
        # Those with jobs here may be known only to LDAP.
        for line in "${cards[@]}"; do
            grep -o '"user": "[^"]*' <<<"$line" | sed 's/.*"/word\t/; s/$/\tUSER/'
        done
    } >"$work/results/private"
}

# redact [-v keep_words=1]
redact() {
    tr -d '\000' | LC_ALL=C awk -v table="$work/results/private" "$@" -f "$here/runner/redact.awk"
}

# report_fact NAME: the value is standard input.
report_fact() {
    redact | report_lines "$(printf '%-12s' "$1")"
}

report_simulation() {
    $SIMULATED || return 0
    report "**********************************************************************" \
        "*  THE CARDS WERE SIMULATED. This report says nothing of real GPUs.  *" \
        "**********************************************************************"
}

describe_card() {
    local use=
    [[ $(json_field uuid "$1") != "$CARD" || ! $CARD ]] || use=", used for the checks"
    [[ $(json_field uuid "$1") != "$OTHER_CARD" || ! $OTHER_CARD ]] || use=", used to check the fence"
    echo "$(json_field name "$1"), $(json_field total_mib "$1") MiB, $(json_field uuid "$1")," \
        "$(json_field state "$1"), other programs use $(json_field foreign_mib "$1") MiB$use"
}

report_machine() {
    local line found=$work/results/found
    report_simulation
    report "gpulot selftest, $(date -u +%F)" ""
    "$program" --version | cut -d ' ' -f 2 | report_fact gpulot
    {
        sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release
        getconf GNU_LIBC_VERSION
    } 2>/dev/null | report_fact system
    echo "$(uname -srm), $(env -u OMP_NUM_THREADS nproc) CPUs" | report_fact kernel

    query "$found" env TMPDIR="$work/results" "$private/clients/driver-probe" figure.driver figure.cuda
    DRIVER_VERSION=$(sed -n 's/^figure.driver: \([0-9.]*\)$/\1/p' "$found")
    export DRIVER_VERSION
    if [[ $DRIVER_VERSION ]]; then
        echo "$DRIVER_VERSION, CUDA $(sed -n 's/^figure.cuda: //p' "$found")" | report_fact driver
    else
        tail -n 1 "$found" | report_fact driver
    fi

    for line in "${cards[@]}"; do
        describe_card "$line" | report_fact "card $(json_field index "$line")"
    done
    ((${#cards[@]})) || { echo none && grep -v '^[][]*$' "$work/results/cards"; } | report_fact cards

    query "$found" python3 "$work/checks/tests/gpu/frameworks.py" || echo "no python3 that runs" >"$found"
    report_fact frameworks <"$found"
    report "run as      $( ((EUID != 0)) || echo "root and ")an ordinary user" ""
}

# report_result passed|failed|skipped|unreached TITLE [REASON]
report_result() {
    case $1 in
    passed) report "ok - $2" ;;
    skipped) report "ok - $2 # skip $3" ;;
    unreached) report "not reached - $2: $3" ;;
    failed)
        failures+=("not ok - $2${3:+: $3}")
        report "${failures[failed]}"
        ;;
    esac
    printf -v "$1" %d $(($1 + 1))
}

report_output() {
    tail -n "$OUTPUT_LINES" "$1" | redact | report_lines '#   '
}

# report_notes RESULT SEEN: what the check wanted in the report, less the lines that the other
# user's run of it has given already. The file SEEN keeps those.
report_notes() {
    [[ -s $1.notes || -s $1.answers ]] || return 0
    {
        redact <"$1.notes" | sed 's/^/#   /'
        redact -v keep_words=1 <"$1.answers"
    } >"$1.lines"
    if [[ -e $2 ]]; then
        grep -avxFf "$2" "$1.lines" | report_lines ''
    else
        report_lines '' <"$1.lines"
        mv "$1.lines" "$2"
    fi
}

# Fails unless some check passed, and all the others passed or were skipped.
report_summary() {
    report ""
    ((failed == 0)) || report "Failed:" "${failures[@]/#not ok - /    }"
    report "$passed passed, $failed failed, $skipped skipped, $unreached not reached, in $SECONDS s"
    report_simulation
    ((passed > 0 && failed == 0 && unreached == 0))
}
