#!/usr/bin/env bats
# The plugin on a site that limits and bills GPUs, with a real slurmdbd and MariaDB.
# shellcheck disable=SC2016

load plugin
load ../slurm/database

setup_file() {
    local obstacle
    ! obstacle=$(database_obstacle) || skip "$obstacle"
    plugin_prepare
    sed -i '/^PartitionName/s|$| TRESBillingWeights="CPU=1,GRES/gpu=70"|' "$CLUSTER/slurm.conf"
    start_database
    nodes_start
}

teardown_file() { nodes_stop; }
setup() { plugin_login; }
teardown() { plugin_logout; }

# share SIZE: starts a job that stays, and prints its id.
share() {
    sbatch --parsable --account=lab --gpu-mem="$1" --wrap='exec sleep 600'
}

# job_has ID FIELD TEXT
job_has() {
    [[ $(squeue -h -j "$1" -O "$2:200") == *"$3"* ]]
}

restart_controller() {
    local pid
    pid=$(<"$CLUSTER/slurmctld.pid")
    is_ours "$pid" && kill "$pid"
    eventually is_not_ours "$pid"
    start_daemon slurmctld
    eventually nodes_are_idle
}

@test "shares escape a limit and billing until the lines of config and the commands of check are applied" {
    local job line
    sacctmgr -i modify qos normal set MaxTRESPerUser=gres/gpu=1
    sacctmgr -i modify account lab set GrpTRES=cpu=30,gres/gpu=3 MaxTRES=gres/gpu=2
    sacctmgr -i modify user "$(id -un)" where account=lab set GrpTRESMins=gres/gpu=100000
    share 7G
    job=$(share 7G)
    eventually job_has "$job" State RUNNING
    job_has "$job" tres-alloc "billing=1 "
    cancel_all

    run -1 on n1 gpulot slurm check --node n1
    contains "$output" "GPUs are accounted and shards are not"
    contains "$output" "partition gpulot bills GPUs and not shards"
    same "$(grep -c 'run: sacctmgr' <<<"$output")" 4
    on n1 gpulot slurm config --node n1 slurm.conf >lines
    sed -i "s|^AccountingStorageTRES=.*|$(grep ^AccountingStorageTRES lines)|
        s|TRESBillingWeights=.*|$(grep -o 'TRESBillingWeights=.*' lines)|" "$CLUSTER/slurm.conf"
    restart_controller
    while read -r line; do
        eval "${line/sacctmgr/sacctmgr -i}"
    done < <(grep -o 'sacctmgr modify.*' <<<"$output")
    run -0 on n1 gpulot slurm check --node n1
    same "$(sacctmgr -nP show assoc account=lab user= format=GrpTRES)" cpu=30,gres/gpu=3,gres/shard=21

    job=$(share 7G)
    eventually job_has "$job" State RUNNING
    job_has "$job" tres-alloc billing=71,
    eventually job_has "$(share 1G)" Reason QOSMaxGRESPerUser
}
