# shellcheck shell=bash
# A machine of its own for a test file (see condor-host), where Debian's HTCondor runs as root and
# the users alice and bob submit. The test's directory is /srv/work/NUMBER there.

# shellcheck source=../cli/common.bash
source "$BATS_TEST_DIRNAME/../cli/common.bash"

# host_start SIMULATE-OPTION...
host_start() {
    local top root
    top=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
    root=${GPULOT_CONDOR_ROOT:-$top/build/debian-trixie}
    ((EUID == 0)) || skip "HTCondor's machine needs root"
    [[ -x $root/usr/sbin/condor_startd ]] || skip "no HTCondor in $root; run scripts/make-cluster-root"
    unshare --mount --pid --net --fork true || skip "namespaces cannot be made here"
    unshare --mount --pid --net --ipc --uts --fork --kill-child "$BATS_TEST_DIRNAME/condor-host" \
        "$root" "${GPULOT_BUILD:-$top/build}" "$BATS_FILE_TMPDIR" "$@" >&2 3>&- &
    export HOST_PARENT=$! HOST
    eventually pgrep -P "$HOST_PARENT"
    HOST=$(pgrep -P "$HOST_PARENT")
    eventually test -e "/proc/$HOST/root/etc/machine.env"
    # On a real machine, every job finds the driver without being told.
    echo "STARTER_JOB_ENVIRONMENT = \"$(xargs <"/proc/$HOST/root/etc/machine.env")\"" |
        as root tee /etc/condor/config.d/20-simulator.conf >/dev/null
}

host_stop() {
    [[ ${HOST:-} ]] || return 0
    if [[ $(pgrep -P "$HOST_PARENT") == "$HOST" ]]; then
        kill -KILL "$HOST"
    fi
    eventually gone "$HOST_PARENT"
}

# as USER COMMAND...
as() {
    local machine
    mapfile -t machine <"/proc/$HOST/root/etc/machine.env"
    nsenter --target "$HOST" --mount --pid --net --ipc --uts \
        /usr/bin/setpriv --reuid "$1" --regid "$1" --init-groups \
        /usr/bin/env -i -C "${WORK:-/}" PATH=/usr/local/bin:/usr/bin:/usr/sbin "HOME=/home/$1" \
        "USER=$1" "${machine[@]}" "${@:2}" 3>&-
}

startd_is_up() {
    [[ $(as root condor_status -startd -af Name) ]] && as root condor_q
}

startd_is_down() {
    ! as root pgrep -x condor_startd && ! startd_is_up
}

# configure [CONFIG-OPTION...]: as the manual says, with what standard input holds before the file.
# GPUS names the cards to hand out.
configure() {
    as root tee /etc/condor/config.d/50-site.conf >/dev/null
    as root env "GPULOT_USE_GPUS=${GPUS:-}" \
        sh -c 'gpulot condor config "$@" >/etc/condor/config.d/99-gpulot.conf' sh "$@"
    restart_startd
}

# configure_without_gpulot: a machine that hands out whole GPUs, with what standard input holds.
# condor_gpu_discovery does not find simulated ones.
configure_without_gpulot() {
    as root rm -f /etc/condor/config.d/99-gpulot.conf
    { cat && echo 'MACHINE_RESOURCE_INVENTORY_GPUs = /usr/local/bin/gpulot condor discover'; } |
        as root tee /etc/condor/config.d/50-site.conf >/dev/null
    restart_startd
}

restart_startd() {
    if as root pgrep -x condor_master >/dev/null; then
        as root condor_off -fast -startd >/dev/null
        eventually startd_is_down
        as root condor_on -startd >/dev/null
    else
        as root condor_master
    fi
    eventually startd_is_up
}

log_in() {
    export LC_ALL=C
    as root install -d -m 777 "/srv/work/$BATS_TEST_NUMBER"
    WORK=/srv/work/$BATS_TEST_NUMBER
    cd "/proc/$HOST/root$WORK" || return
}

pool_is_empty() {
    [[ -z $(as root condor_q -allusers -af ClusterId) &&
        -z $(as root condor_status -direct gpu1.test -constraint DynamicSlot -af Name) ]]
}

remove_all() {
    if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
        as root condor_q -allusers -af:j JobBatchName JobStatus HoldReason
        tail -n 20 ./*.out ./*.err "/proc/$HOST/root/var/log/condor/"{Negotiator,Sched,Start}Log || true
    fi
    as root condor_rm -all >/dev/null 2>&1 || true
    eventually pool_is_empty
}

# job NAME SCRIPT [SUBMIT-LINE...]: queues COUNT of them for OWNER. They write NAME.N.out and .err.
job() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod 755 "$1"
    printf '%s\n' "executable = $1" "batch_name = $1-$BATS_TEST_NUMBER" "log = $1.log" \
        "output = $1.\$(Process).out" "error = $1.\$(Process).err" "request_memory = 500" \
        'environment = PATH=/usr/local/bin:/usr/bin' "${@:3}" "queue ${COUNT:-1}" >"$1.sub"
    as "${OWNER:-alice}" condor_submit -terse "$1.sub" >"$1.id"
}

# holder NAME [SUBMIT-LINE...]: a job that prints the GPUs it finds and stays until NAME.end exists.
holder() {
    job "$1" "gpu-client uuids >>$1.cards; echo up >>$1.up; exec gpu-client until $1.end" "${@:2}"
}

# up NAME COUNT: so many of the holders have started.
up() {
    [[ -e $1.up && $(wc -l <"$1.up") == "$2" ]]
}

# attribute NAME ATTRIBUTE...: of those jobs, whether in the queue or finished.
attribute() {
    local which=(-constraint "JobBatchName == \"$1-$BATS_TEST_NUMBER\"" -af "${@:2}")
    as root condor_q -allusers "${which[@]}" | grep . || as root condor_history "${which[@]}"
}

# has NAME ATTRIBUTE VALUE
has() {
    [[ $(attribute "$1" "$2" | sort -u) == "$3" ]]
}

finished() {
    local name
    for name; do
        eventually has "$name" JobStatus 4
    done
}

held() {
    eventually has "$1" JobStatus 5
}

# turned_down NAME COUNT: so many of them are still idle after two more negotiation cycles.
turned_down() {
    eventually has_negotiated_twice_since "$EPOCHSECONDS"
    same "$(attribute "$1" JobStatus | grep -c 1)" "$2"
}

has_negotiated_twice_since() {
    [[ $(as root condor_status -negotiator -af "LastNegotiationCycleTime1 >= $1") == true ]]
}

# card INDEX: its UUID.
card() {
    as root gpulot gpus --json | jq -r ".[$1].uuid"
}

# The MiB claimed in gpulot's ledger on each card.
claimed() {
    as root gpulot gpus --json | jq -r 'map(.claimed_mib) | join(" ")'
}
