# shellcheck shell=bash
# What each group of checks loads. A group defines functions and then names its checks with `check`,
# and does nothing else: tests/gpu/run starts it once to list the checks, and then once for each.
# A check has a directory and a queue of its own, and whatever it leaves running is killed.
#
#   CARD, CARD_MIB      the UUID of the idle card that jobs get, and how much of it they can have
#   CARD_IS_EXCLUSIVE   true if it is in exclusive compute mode
#   OTHER_CARD          the UUID of another idle card, if there is one
#   CHECKS_AT_ONCE      how many checks may be sharing the card
#   DRIVER_VERSION      such as 580.178.04
#   SIMULATED           true or false

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
checks_seen=0

# check [--shared] [--limit SECONDS] TITLE COMMAND...
# The check passes if the command does. With --shared, it takes only lots of a fixed size, 7 GiB in
# all at most, and may run beside others like it. The time limit is 60 s by default.
check() {
    local shares=false limit=60
    [[ $1 != --shared ]] || { shares=true && shift; }
    [[ $1 != --limit ]] || { limit=$2 && shift 2; }
    checks_seen=$((checks_seen + 1))
    if [[ ! $CHECK_NUMBER ]]; then
        printf '%s\t%s\t%s\n' "$shares" "$limit" "$1"
    elif ((checks_seen == CHECK_NUMBER)); then
        mkdir -p "$CHECK_DIRECTORY/work" && cd "$CHECK_DIRECTORY/work" || exit 1
        "${@:2}" && exit 0
        describe_jobs
        exit 1
    fi
}

describe_jobs() {
    gpulot daemon status >/dev/null 2>&1 || return 0
    local job
    for job in $(gpulot queue --all --json | grep -v '"state": "done"' | json_values id | head -n 2); do
        echo "job $job is $(job_field "$job" state), and its log ends:"
        gpulot logs "$job" | tail -n 8
    done
}

# skip REASON: ends the check.
skip() {
    echo "$1"
    exit 77
}

# Puts standard input in the report, even if the check passes.
note() {
    cat >&8
}

need_program() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# need_framework MODULE
need_framework() {
    local reason
    python3 -c '' 2>/dev/null || skip "this user has no python3 that runs"
    reason=$(python3 "$here/frameworks.py" "$1" 2>&1) || skip "$reason"
    ! $SIMULATED || skip "$1 needs a real card, since simulated ones compute nothing"
}

# need_driver RELEASE
need_driver() {
    ((${DRIVER_VERSION%%.*} + 0 >= $1)) || skip "it needs driver $1, and this is ${DRIVER_VERSION:-unknown}"
}

# need_room MIB: for jobs that share the card.
need_room() {
    ((CARD_MIB >= $1)) || skip "it needs $1 MiB, and the card has $CARD_MIB"
    ! $CARD_IS_EXCLUSIVE || skip "the card is in exclusive compute mode"
}

# Before 575, the driver cannot checkpoint a process that sees only some of the GPUs.
need_checkpoints() {
    need_driver $(($(nvml-list | grep -c '') == 1 ? 570 : 575))
    need_room 6144
}

# within SECONDS COMMAND...: waits for the command to succeed.
within() {
    local deadline=$((SECONDS + $1)) output
    until output=$("${@:2}" 2>&1); do
        if ((SECONDS > deadline)); then
            printf '%s\n' "not true within $1 s: ${*:2}" ${output:+"$output"}
            return 1
        fi
        sleep 0.1
    done
}

# prints EXPECTED COMMAND...: the command succeeds, and its lines, joined by spaces, are as expected.
prints() {
    local output
    output=$("${@:2}") && [[ ${output//$'\n'/ } == "$1" ]] && return
    echo "expected '$1', got '${output//$'\n'/ }' from: ${*:2}"
    return 1
}

# json_values NAME: the first value of that name on each line of standard input.
json_values() {
    awk -v key="\"$1\": " '(at = index($0, key)) {
        value = substr($0, at + length(key))
        sub(/^"/, "", value)
        sub(/[",}].*/, "", value)
        print value
    }'
}

# job_field JOB NAME
job_field() {
    gpulot show --json "$1" | json_values "$2" | head -n 1
}

# card_field NAME
card_field() {
    gpulot gpus --json | grep -F "$CARD" | json_values "$1"
}

# Column N of nvml-list's line for the card.
nvml_column() {
    nvml-list | awk -v card="$CARD" -v column="$1" '$2 == card { print $column }'
}

# node_of UUID: prints the card's device node, and fails if it has none.
node_of() {
    local node
    node=${GPULOT_DEVICE_DIR:-/dev}/nvidia$(CARD=$1 nvml_column 3)
    [[ -e $node ]] && echo "$node"
}

# The pids of all that this check has started, detached or not. They descend from our supervisor.
own_processes() {
    cat /proc/[0-9]*/stat 2>/dev/null | awk -v supervisor="$PPID" '
        { pid = $1; sub(/.*\) /, ""); if ($1 != "Z") parent[pid] = $2 }
        END {
            for (pid in parent) {
                for (up = parent[pid]; up != supervisor && up in parent;)
                    up = parent[up]
                if (up == supervisor)
                    print pid
            }
        }'
}
