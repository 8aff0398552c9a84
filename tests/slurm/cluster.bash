# shellcheck shell=bash
# A private one-node Slurm, as the reference that gpulot is compared with. It runs as whoever runs
# the tests, listens on loopback, and keeps everything in one temporary directory. Its node has
# 16 CPUs and four pretend GPUs, whatever the machine has.

SLURM_DAEMONS=(slurmd slurmctld munged)

# real COMMAND...: one of Slurm's own commands, talking to this cluster and no other.
real() {
    SLURM_CONF=${CLUSTER:?}/slurm.conf PATH=$CLUSTER_PATH "$@"
}

# Slurm binds to the address of the host's name. Where that is not loopback, the daemons get a
# name of their own.
host_is_loopback() {
    [[ $(getent ahostsv4 "$(uname -n)") == 127.* ]]
}

start_daemon() {
    if host_is_loopback; then
        real "$@"
    else
        real unshare --uts sh -c 'hostname localhost && exec "$@"' - "$@"
    fi </dev/null >>"$CLUSTER/start.log" 2>&1 3>&- 4>&-
}

# Prints why no cluster can start here, or fails.
cluster_obstacle() {
    local name
    for name in "${SLURM_DAEMONS[@]}" sbatch; do
        if ! PATH=$PATH:/usr/sbin command -v "$name" >/dev/null; then
            echo "$name is missing; install slurm-wlm"
            return
        fi
    done
    host_is_loopback || unshare --uts true 2>/dev/null ||
        { echo "the host's name is not a loopback address, and only root can change it"; return; }
    return 1
}

# Below the range that the kernel hands out, so that only another such test can take it.
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)); do
        grep -qsi ":$(printf %04x "$port") " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

write_configuration() {
    local host=localhost address=127.0.0.1 i
    if host_is_loopback; then
        host=$(uname -n)
        read -r address _ < <(getent ahostsv4 "$host")
        host=${host%%.*}
    fi
    mkdir "$CLUSTER"/{state,spool}
    (umask 077 && head -c 128 /dev/urandom >"$CLUSTER/munge.key")
    for i in 0 1 2 3; do
        ln -s /dev/null "$CLUSTER/gpu$i" # Slurm insists on character devices
    done
    : >"$CLUSTER/plugstack.conf"
    echo "CgroupPlugin=cgroup/v1" >"$CLUSTER/cgroup.conf" # unused, but v2 would call systemd
    cat >"$CLUSTER/gres.conf" <<END
AutoDetect=off
Name=gpu Type=simulated File=$CLUSTER/gpu[0-3]
END
    cat >"$CLUSTER/slurm.conf" <<END
ClusterName=gpulot
SlurmctldHost=$host($address)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmdSpoolDir=$CLUSTER/spool
SlurmctldPidFile=$CLUSTER/slurmctld.pid
SlurmdPidFile=$CLUSTER/slurmd.pid
SlurmctldLogFile=$CLUSTER/slurmctld.log
SlurmdLogFile=$CLUSTER/slurmd.log
PlugStackConfig=$CLUSTER/plugstack.conf
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
FirstJobId=1001
JobRequeue=0
KillWait=2
MinJobAge=3600
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=$host NodeAddr=$address CPUs=16 RealMemory=4096 Gres=gpu:simulated:4
PartitionName=gpulot Nodes=$host Default=YES State=UP
END
}

node_is_idle() {
    [[ $(real sinfo -h -o %t) == idle ]]
}

cluster_prepare() {
    export CLUSTER_PATH=$PATH:/usr/sbin
    CLUSTER=$(mktemp -d /tmp/gpulot-slurm.XXXXXX)
    export CLUSTER
    chmod 711 "$CLUSTER" # munged wants the way to its socket open
    write_configuration
}

start_munge() {
    [[ -S $CLUSTER/munge.socket ]] ||
        start_daemon munged --key-file="$CLUSTER/munge.key" --socket="$CLUSTER/munge.socket" \
            --pid-file="$CLUSTER/munged.pid" --log-file="$CLUSTER/munged.log" \
            --seed-file="$CLUSTER/munge.seed"
}

start_controller() {
    start_munge && start_daemon slurmctld
}

cluster_start() {
    cluster_prepare
    start_controller && start_daemon slurmd && eventually node_is_idle && return
    tail -n 20 "$CLUSTER"/*.log >&2
    return 1
}

# A pid file can outlive its process; ours carry this cluster's SLURM_CONF.
is_ours() {
    (($1 > 1)) && grep -qszxF "SLURM_CONF=$CLUSTER/slurm.conf" "/proc/$1/environ"
}

is_not_ours() {
    ! is_ours "$1"
}

cluster_is_empty() {
    local jobs
    jobs=$(real squeue -h) && [[ ! $jobs ]]
}

cluster_stop() {
    [[ ${CLUSTER:-} ]] || return 0
    local name pid
    if real scancel --user="$(id -un)"; then
        eventually cluster_is_empty || true
    fi
    for name in "${SLURM_DAEMONS[@]}"; do
        pid=$(cat "$CLUSTER/$name.pid" 2>/dev/null) || continue
        if is_ours "$pid"; then
            kill "$pid"
            eventually is_not_ours "$pid" || kill -KILL "$pid"
        fi
    done
    rm -rf "$CLUSTER"
    CLUSTER=
}
