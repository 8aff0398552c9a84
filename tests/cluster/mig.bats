#!/usr/bin/env bats
# What `gpulot slurm config` prints for a node with MIG instances and whole cards, given to Slurm.
# shellcheck disable=SC2016

load plugin

setup_file() {
    # shellcheck disable=SC2034
    NODE_OPTIONS=(--gpus '1x40G/2,2x8G')
    plugin_prepare
    mkdir "$CLUSTER/dev/nvidia-caps"
    sed -Ei "/MultipleFiles/s|[^=,]*/dev/|$CLUSTER/dev/|g" "$CLUSTER/gres.conf"
    grep -o "$CLUSTER/dev/nvidia-caps/[^,]*" "$CLUSTER/gres.conf" | xargs -n 1 ln -s /dev/null
    nodes_start
}

teardown_file() { nodes_stop; }
setup() { plugin_login; }
teardown() { plugin_logout; }

@test "Slurm grants each instance to one job at a time, beside the whole cards and their shares" {
    local instance=gpu:simulated_40_gib_3g.20gb
    same "$(sinfo -h -o %G | grep -o 'gpu:[^,]*' | sort | xargs)" "$instance:2 gpu:simulated_8_gib:2"
    sbatch -w n1 --array=1-3 --gres="$instance:1" -o %a.out --wrap='echo $SLURM_JOB_GPUS; exec sleep 600'
    eventually test -s 1.out -a -s 2.out
    same "$(sort 1.out 2.out | xargs) $(squeue -h -t PENDING -o %K)" "2 3 3"

    sbatch -w n1 --gres=gpu:simulated_8_gib:1 -o whole.out --wrap='gpu-client uuids touch ready hold'
    eventually test -e ready
    run -0 batch -w n1 --gpu-mem=2G <<<'gpu-client uuids total'
    local cards
    cards=$(on n1 gpulot gpus --json | jq -r '.[] | select(.name == "Simulated 8 GiB").uuid' | xargs)
    same "$(<whole.out) ${lines[*]}" "$cards 2048"
}

@test "gpulot slurm check wants only constrained devices there" {
    run -1 on n1 gpulot slurm check --node n1
    contains "${lines[0]}" "ConstrainDevices=yes keeps a job on its MIG instance"
    same "${#lines[@]} ${lines[2]}" "3 n1: 3 GPUs, 1 problem"
}
