#!/usr/bin/env bats
# A Slurm that does not count GPUs, where scripts have had to find a free one themselves.
# shellcheck disable=SC2016,SC2154

load slurm
load wrong-gpu

setup_file() {
    # shellcheck disable=SC2034
    NODE_OPTIONS=(--gpus 4x8G --shuffle)
    nodes_prepare
    sed -i '/^GresTypes=/d; s/ Gres=.*//' "$CLUSTER/slurm.conf"
    : >"$CLUSTER/gres.conf"
    add_partition_of_n1
    nodes_start
}
teardown_file() { nodes_stop; }
setup() { login; }
teardown() { cancel_all; }

@test "four jobs that pick in the same instant get four different GPUs" {
    write_programs
    cat >job <<END
#!/bin/bash
touch "ready-\$1"
until [[ -e go ]]; do sleep 0.01; done
$(how_to 'free GPU' 2)
gpu-client uuids touch "up-\$1" until up-1 until up-2 until up-3 until up-4 >>seen
END
    for n in 1 2 3 4; do
        sbatch -Q job "$n"
    done
    eventually ls ready-{1,2,3,4}
    touch go
    eventually cluster_is_empty
    same "$(sort seen)" "$(on n1 gpu-client uuids | sort)"
}

@test "four jobs that search for a free GPU themselves all take one, but not under gpulot run" {
    write_programs
    all_on_one_gpu 'sbatch --array=1-4 --wrap ./train'
    same "$(gpus_seen "$(how_to 'free GPU' 1)")" "$(on n1 gpu-client uuids | sort)"
}

@test "pack takes whole nodes when it is told to" {
    for n in {1..12}; do
        printf '#!/bin/sh\n#SBATCH -t 1\ngpu-client uuids touch up-%s %s >>seen\n' "$n" "$(echo "until up-"{1..12})" >"job-$n"
    done
    run -1 gpulot slurm pack --gpu-mem 2G job-*
    contains "$output" "take whole nodes with --exclusive"
    gpulot slurm pack --gpu-mem 2G --exclusive --wait job-*
    same "$(sort seen | uniq -c | awk '{print $1}' | xargs)" "3 3 3 3"
}
