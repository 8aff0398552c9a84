# shellcheck shell=bash disable=SC2034,SC2154 # tests/gpu/run and its parts share their variables
# Where the checks run: the installation, a work directory, the users and the cards.

# A whole-GPU job starts beside this much memory of other programs, and so do the checks.
MOST_FOREIGN_MIB=512
QUERY_SECONDS=20

# Sets `program` to gpulot, `private` to its lib/gpulot, and `top` to the directory above both.
find_installation() {
    source_root=${here%/tests/gpu}
    top=${source_root%/lib/gpulot/selftest}
    [[ $top != "$source_root" ]] || top=${GPULOT_BUILD:-$source_root/build}
    top=$(cd "$top" 2>/dev/null && pwd -P) || refuse "gpulot is not built; run make, or set GPULOT_BUILD" 1
    private=$top/lib/gpulot program=$top/gpulot
    [[ -f $program ]] || program=$top/bin/gpulot
    supervise=$private/selftest/supervise
    [[ -x $program && -x $supervise ]] || refuse "$top lacks gpulot or its lib/gpulot/selftest" 1
}

# Not under TMPDIR at first, which may be closed to other users or too long for a socket's path.
make_work_directory() {
    local parent
    for parent in /tmp /var/tmp "${TMPDIR:-/dev/shm}"; do
        work=$(mktemp -d "$parent/gpulot-selftest-XXXXXX" 2>/dev/null) || continue
        mkdir -m 700 "$work/results"
        # A directory on a noexec mount will not do.
        if : >"$work/executable" && chmod 755 "$work" "$work/executable" && [[ -x $work/executable ]]; then
            return
        fi
        rm -rf "$work"
    done
    refuse "neither /tmp nor /var/tmp can hold programs; set TMPDIR to a directory that can" 1
}

copy() {
    cp -RHf -- "$@" || refuse "cannot copy the checks to $work" 1
}

# The checks run from a copy, which an ordinary user can read wherever the original is.
copy_checks() {
    local i
    copy "$private/selftest" "$work/checks"
    copy "$here"/*.{sh,py} "$work/checks/tests/gpu"
    for i in "${!scripts[@]}"; do
        copy "${scripts[i]}" "$work/checks/tests/gpu"
        scripts[i]=$work/checks/tests/gpu/${scripts[i]##*/}
    done
    chmod -R a+rX,go-w "$work/checks"
}

# Prints UID:GID:GID... for an account that exists anyway, with the groups that own the GPUs' nodes.
ordinary_account() {
    local uid gid groups
    uid=$(id -u daemon 2>/dev/null) && gid=$(id -g daemon) || uid=65533 gid=65533
    groups=$(stat -Lc :%g "${GPULOT_DEVICE_DIR:-/dev}"/nvidia* 2>/dev/null | grep -vx :0 | sort -u | tr -d '\n')
    echo "$uid:$gid$groups"
}

# For each user, sets its word in the report, its argument for supervise, and its copy of `top`.
choose_users() {
    local user label
    user_labels=(user) user_accounts=(-) user_tops=("$top")
    mkdir -m 755 "$work/user"
    ((EUID != 0)) || add_ordinary_user
    # gpulot's own directory, first on PATH, might hide the user's python3.
    for user in "${!user_labels[@]}"; do
        label=${user_labels[user]}
        mkdir -m 755 "$work/bin-$label" && ln -s "${user_tops[user]}${program#"$top"}" "$work/bin-$label/gpulot"
    done
}

add_ordinary_user() {
    local user_top=$work/gpulot account
    account=$(ordinary_account)
    user_labels=(user root) user_accounts=("$account" -) user_tops=("$user_top" "$top")
    mkdir -p "$user_top"/{bin,lib} "$work/root"
    copy "$program" "$user_top${program#"$top"}"
    copy "$private" "$user_top/lib"
    chmod -R a+rX,go-w "$user_top"
    chown "${account%%:*}" "$work/user" || refuse "cannot give a directory to user ${account%%:*}" 1
}

seconds_left() {
    echo $((budget_seconds - SECONDS))
}

# query FILE COMMAND...: saves the output of a command that may hang. A pipe would not do, since a
# process that is stuck in the driver keeps it open.
query() {
    local limit
    limit=$(seconds_left)
    ((limit < QUERY_SECONDS)) || limit=$QUERY_SECONDS
    "$supervise" $((limit > 1 ? limit : 1)) - "${@:2}" >"$1" 2>&1 </dev/null
    local status=$?
    ((status != 124)) || echo "no answer within the time limit" >>"$1"
    return $status
}

# json_field NAME JSON-LINE
json_field() {
    [[ $2 =~ \"$1\":\ \"?([^\",\}]*) ]] && echo "${BASH_REMATCH[1]}"
}

card_is_idle() {
    [[ $(json_field state "$1") == free && $(json_field mig_of "$1") == null ]] &&
        (($(json_field foreign_mib "$1") <= MOST_FOREIGN_MIB))
}

# Asks gpulot with the caller's own settings and drains, and chooses the idle cards. Sets `cards` to
# a line of JSON for each card, `no_card_reason` if none is idle, and the variables in lib.sh.
look_at_cards() {
    local line idle=()
    query "$work/results/cards" "$program" gpus --all --json
    mapfile -t cards < <(grep '^{"index"' "$work/results/cards")
    for line in "${cards[@]}"; do
        ! card_is_idle "$line" || idle+=("$line")
    done
    export CARD='' CARD_MIB=0 CARD_IS_EXCLUSIVE=false OTHER_CARD='' CHECKS_AT_ONCE=1 SIMULATED=false
    [[ ! $GPULOT_SIM_FAULTS && ${cards[*]} != *'"name": "Simulated'* ]] || SIMULATED=true
    no_card_reason="no card is idle"
    ((${#cards[@]})) || no_card_reason="gpulot finds no card"
    ((${#idle[@]})) || return 0

    no_card_reason=
    CARD=$(json_field uuid "${idle[0]}")
    CARD_MIB=$(json_field usable_mib "${idle[0]}")
    CARD_IS_EXCLUSIVE=$(json_field exclusive "${idle[0]}")
    ((${#idle[@]} == 1)) || OTHER_CARD=$(json_field uuid "${idle[${#idle[@]} - 1]}")
    choose_checks_at_once
    heed_scheduler
}

# A check that shares the card takes up to 7 GiB of it, and two CPUs.
choose_checks_at_once() {
    local by_memory=$((CARD_MIB / 7168)) by_cpus=$(($(env -u OMP_NUM_THREADS nproc) / 2))
    CHECKS_AT_ONCE=$((by_memory < by_cpus ? by_memory : by_cpus))
    ((CHECKS_AT_ONCE >= 1)) && ! $CARD_IS_EXCLUSIVE || CHECKS_AT_ONCE=1
    CHECKS_AT_ONCE=${jobs_option:-$CHECKS_AT_ONCE}
}

# The probe goes round gpulot, so it would not notice that Slurm or HTCondor owns the cards.
heed_scheduler() {
    if [[ ! -e $work/results/scheduler ]]; then
        query "$work/results/scheduler" env GPULOT_HOME="$work/results/home" GPULOT_USE_GPUS="$CARD" \
            "$program" run --no-wait --gpu-mem 1G -- true
    fi
    ! grep -qe --ignore-scheduler "$work/results/scheduler" ||
        no_card_reason="a scheduler manages the cards, so run this in one of its jobs"
}
