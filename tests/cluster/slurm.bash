# shellcheck shell=bash
# A private Slurm with the nodes n1 and n2, each a simulated machine with 16 CPUs, 4 GiB of memory
# and four 8 GiB GPUs of eight shards each.
#
#     setup_file() { nodes_start; }     teardown_file() { nodes_stop; }
#     setup() { login; }                teardown() { cancel_all; }
#
# To change a file in $CLUSTER (slurm.conf, gres.conf, plugstack.conf), call nodes_prepare, edit
# it, and then call nodes_start. NODE_OPTIONS holds the nodes' options for `gpulot simulate`.
#
# A node's slurmd runs on its simulated machine, whose variables are in $CLUSTER/NODE.env. A job
# brings its environment from elsewhere, so $CLUSTER/task-prolog adds them to each task.

load ../cli/common
load ../slurm/cluster

NODES=(n1 n2)
NODE_OPTIONS=(--gpus 4x8G)
MACHINE_VARIABLES='^(GPULOT_(DEVICE_DIR|SIM_FAULTS|CPUS)|LD_LIBRARY_PATH)='

nodes_prepare() {
    local why host address node i
    if why=$(cluster_obstacle); then
        skip "$why"
    fi
    cluster_prepare
    read -r host address < <(sed -En 's/^SlurmctldHost=(.*)\((.*)\)/\1 \2/p' "$CLUSTER/slurm.conf")
    mkdir "$CLUSTER/dev"
    for i in 0 1 2 3; do
        ln -s /dev/null "$CLUSTER/dev/nvidia$i"
    done
    cat >"$CLUSTER/gres.conf" <<END
AutoDetect=off
Name=gpu File=$CLUSTER/dev/nvidia[0-3]
Name=shard Count=32
END
    cat >"$CLUSTER/task-prolog" <<END
#!/bin/sh
sed 's/^/export /' "$CLUSTER/\$SLURMD_NODENAME.env"
END
    chmod 755 "$CLUSTER/task-prolog"
    sed -Ei '/^(NodeName|PartitionName|GresTypes|JobRequeue|SelectTypeParameters)=/d
        /^Slurmd(SpoolDir|PidFile|LogFile)=/d' "$CLUSTER/slurm.conf"
    {
        cat <<END
SlurmdSpoolDir=$CLUSTER/spool/%n
SlurmdPidFile=$CLUSTER/%n.pid
SlurmdLogFile=$CLUSTER/%n.log
TaskProlog=$CLUSTER/task-prolog
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
GresTypes=gpu,shard
NodeName=DEFAULT CPUs=16 RealMemory=4096 Gres=gpu:4,shard:32
END
        for node in "${NODES[@]}"; do
            mkdir "$CLUSTER/spool/$node"
            echo "NodeName=$node NodeHostname=$host NodeAddr=$address Port=$(free_port)"
        done
        echo "PartitionName=gpulot Nodes=n[1-2] Default=YES State=UP"
    } >>"$CLUSTER/slurm.conf"
}

nodes_are_idle() {
    [[ $(real sinfo -h -N -p gpulot -o %t | xargs) == "idle idle" ]]
}

nodes_start() {
    [[ ${CLUSTER:-} ]] || nodes_prepare
    local node build=${GPULOT_BUILD:-$BATS_TEST_DIRNAME/../../build}
    if start_controller; then
        for node in "${NODES[@]}"; do
            # When slurmd ends, the machine is switched off with all that jobs have left on it.
            # shellcheck disable=SC2016
            GPULOT_HOME=$CLUSTER/$node.state start_daemon setsid --fork \
                "$build/gpulot" simulate --machine "$CLUSTER/$node" "${NODE_OPTIONS[@]}" -- \
                sh -c 'echo $PPID >"$0-machine.pid"; env | grep -E "$2" >"$0.env"; exec slurmd -D -N "$1"' \
                "$CLUSTER/$node" "$node" "$MACHINE_VARIABLES"
        done
        eventually nodes_are_idle && return
    fi
    tail -n 20 "$CLUSTER"/*.log >&2
    return 1
}

nodes_stop() {
    # shellcheck disable=SC2034
    local SLURM_DAEMONS=("${NODES[@]/%/-machine}" slurmctld slurmdbd mariadbd munged)
    cluster_stop
}

# The test runs on the cluster's login node, which has no GPU.
login() {
    sandbox
    export SLURM_CONF=$CLUSTER/slurm.conf
}

cancel_all() {
    real scancel --user="$(id -un)" && eventually cluster_is_empty
}

# on NODE COMMAND...: as if logged in to the node, outside any allocation.
on() {
    local variables
    mapfile -t variables <"$CLUSTER/$1.env"
    env "${variables[@]}" "${@:2}"
}
