#!/usr/bin/env bats
# Shares and fences on a Slurm that has gpulot's plugin, and constrains no devices itself.
# shellcheck disable=SC2016

load plugin

setup_file() {
    plugin_prepare
    nodes_start
}

teardown_file() { nodes_stop; }
setup() { plugin_login; }
teardown() { plugin_logout; }

@test "two shards are a lot of 2 GiB, and a job that needs more is told how many to ask for" {
    run -1 batch --gres=shard:2 <<<'echo "$GPULOT_GPU_MEM"; gpu-client total alloc 1700 say fits alloc 1000'
    same "${lines[*]:0:3}" "2048 2048 fits"
    contains "$output" "CUDA_ERROR_OUT_OF_MEMORY"
    contains "$output" "was refused GPU memory: it needed at least 2.83 GiB (--gres=shard:3), and had 2 GiB"
}

@test "twelve shares fill a node, three to a card, and each reaches only the card that Slurm chose" {
    local i
    sbatch --array=0-12 -w n1 --gres=shard:2 --output=%a.out --wrap='echo $GPULOT_SLURM_GPUS
        env -u CUDA_VISIBLE_DEVICES gpu-client uuids alloc 1700 touch $SLURM_ARRAY_TASK_ID.ready until go'
    for i in {0..11}; do
        eventually test -e "$i.ready"
        same "$(sed -n '2,$p' "$i.out")" "$(card n1 "$(head -n 1 "$i.out")")"
    done
    same "$(head -qn 1 ./*.out | sort | uniq -c | xargs)" "3 0 3 1 3 2 3 3"
    same "$(squeue -h -t PENDING -o %K)" 12
    touch go
    eventually test -e 12.ready
}

@test "a script, its steps and their tasks have one lot between them" {
    run -0 batch -N1 -n3 --gres=shard:2 <<'END'
gpu-client alloc 500 touch script hold &
srun -n2 --overlap sh -c 'exec gpu-client alloc 200 touch task$SLURM_PROCID until go' &
until [[ -e script && -e task0 && -e task1 ]]; do sleep 0.05; done
srun -n1 --overlap --gres=shard:1 gpu-client total try 500 try 200
touch go; wait $!; kill %1
END
    same "${lines[*]:0:3}" "2048 refused ok"
}

@test "steps with no batch script beside them share the job's lot, also after the first has gone" {
    cat >steps <<'END'
srun -n1 --exact --gres=shard:1 gpu-client alloc 1500 touch first until second &
until [ -e first ]; do sleep 0.05; done
srun -n1 --exact --gres=shard:1 sh -c 'gpu-client total try 1500 touch second until alone try 1500
    exec env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 4000 hold' &
wait %1; touch alone; wait %2
END
    run timeout 60 salloc --quiet -N1 -n2 --gres=shard:3 bash steps
    same "$(grep -Ex '[0-9]+|ok|refused' <<<"$output" | xargs)" "3072 refused ok"
    contains "$output" "killed for using 4.1 GiB of GPU memory in a lot of 3 GiB"
}

@test "a job on two nodes has a lot on each, on the card that it has there" {
    sbatch -w n1 --gres=gpu:1 --wrap='gpu-client touch ready hold'
    eventually test -e ready
    run -0 batch -N2 --gres=shard:3 <<<'srun sh -c "echo \$SLURMD_NODENAME \$GPULOT_SLURM_GPUS \$(gpu-client uuids total try 2500)" | sort'
    same "${lines[0]}" "n1 1 $(card n1 1) 3072 ok"
    same "${lines[1]}" "n2 0 $(card n2 0) 3072 ok"
}

@test "a job that gets round the cap is ended, all of it, and its neighbour is not" {
    local neighbour
    neighbour=$(sbatch --parsable -w n1 --gres=shard:2 -o neighbour.out --wrap='gpu-client reach alloc 1700 touch ready until go check')
    eventually test -e ready
    run -1 batch -w n1 --gres=shard:1 <<<'gpu-client reach; srun env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 3000 hold; echo carried on'
    same "${lines[0]}" "$(cat neighbour.out)"
    contains "$output" "killed for using 3.12 GiB of GPU memory in a lot of 1 GiB"
    lacks "$output" "carried on"
    touch go
    eventually has_ended "$neighbour"
    same "$(state_of "$neighbour")" COMPLETED
}

@test "a share that the driver refuses is told which job overran, and not of one within its share" {
    local culprit
    sbatch -w n1 --gres=shard:2 --wrap='gpu-client alloc 1800 touch innocent until end'
    eventually test -e innocent
    culprit=$(sbatch --parsable -w n1 --gres=shard:2 --wrap='echo $$ >culprit
        exec cap-client linked info route around plain 2800 touch over until end')
    eventually test -e over
    run -1 batch -w n1 --gres=shard:3 <<<'gpu-client try 2850 alloc 2850'
    contains "$output" "not the job's fault: Slurm job $culprit of $(id -un) (pid $(<culprit)) had 2.92 GiB in a lot of 2 GiB"
    lacks "$output" ", and "
    same "$(grep -c 'by the driver' <<<"$output")" 1
}

@test "a share counts what the children of its dead process keep" {
    run -0 batch --gres=shard:2 <<<'cap-client linked plain 1300 fork end; gpu-client try 400 try 300 touch end'
    same "${lines[*]:0:3}" "ok refused ok"
}

@test "a process that has left its parent is ended too" {
    run -1 batch --gres=shard:1 <<<'setsid --fork env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client pid alloc 3000 hold >pid; sleep 60'
    contains "$output" "killed for using"
    eventually gone "$(cat pid)"
}

@test "a whole-GPU job has its own cards, numbered from 0, and nothing is preloaded" {
    sbatch -w n1 --gres=gpu:1 --wrap='gpu-client touch ready hold'
    eventually test -e ready
    run -0 batch -w n1 --gres=gpu:2 <<'END'
echo "$GPULOT_SLURM_GPUS $CUDA_VISIBLE_DEVICES ${LD_PRELOAD-none}"
CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0,1,2,3 gpu-client uuids try 7000
END
    same "${lines[*]}" "1,2 0,1 none $(card n1 1) $(card n1 2) ok"
    same "$(keepers)" ""
}

@test "a script that names its card with SLURM_JOB_GPUS or SLURM_STEP_GPUS reaches it" {
    local request
    sbatch -w n1 --gres=gpu:2 --wrap='gpu-client touch ready hold'
    eventually test -e ready
    for request in --gres=gpu:1 --gpu-mem=2G; do
        run -0 batch -w n1 "$request" <<'END'
echo "$GPULOT_SLURM_GPUS"
gpu-client device "$SLURM_JOB_GPUS" reach
CUDA_VISIBLE_DEVICES=$SLURM_JOB_GPUS gpu-client reach
srun sh -c 'gpu-client device $SLURM_JOB_GPUS reach; gpu-client device $SLURM_STEP_GPUS reach'
srun --gres=none sh -c 'echo ${GPULOT_SLURM_GPUS-none}'
END
        same "$(uniq -c <<<"$output" | xargs)" "1 2 4 $(card n1 2) 1 none"
    done
    run -0 batch -w n1 --gres=gpu:2 <<<'CUDA_VISIBLE_DEVICES=$SLURM_JOB_GPUS gpu-client uuids | sort'
    same "$output" "$(card n1 2,3 | sort)"
}

@test "tasks bound to one GPU each get theirs, and can still reach their step's others" {
    sbatch -w n1 --gres=gpu:1 --wrap='gpu-client touch ready hold'
    eventually test -e ready
    run -0 srun -w n1 -n2 --gres=gpu:2 --gpu-bind=map_gpu:2,1 sh -c \
        'echo $SLURM_PROCID $(gpu-client uuids) $(env -u CUDA_VISIBLE_DEVICES gpu-client count)'
    same "$(sort <<<"$output" | xargs)" "0 $(card n1 2) 2 1 $(card n1 1) 2"
}

@test "a job or a step that asked for no GPU finds none" {
    run -0 batch <<<'gpu-client count; CUDA_VISIBLE_DEVICES=0 gpu-client count'
    same "${lines[*]}" "0 0"
    run -0 batch --gres=shard:1 <<<'gpu-client count; srun --gres=none gpu-client count'
    same "${lines[*]}" "1 0"
}

@test "an ordinary user's share is capped and fenced, and watched without root's rights" {
    ((EUID == 0)) || skip "only root's slurmd runs other users' jobs"
    local as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups env -C /)
    run -137 "${as_nobody[@]}" srun -w n1 --gpu-mem=2G sh -c '
        env -u CUDA_VISIBLE_DEVICES gpu-client uuids total try 3000
        stat -c "%U %a" "${GPULOT_LOT%/*}" "$GPULOT_LOT"
        grep NoNewPrivs /proc/self/status | tr -d "\t"
        exec env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 3000 hold'
    same "${lines[*]:0:6}" "$(card n1 0) 2048 refused nobody 700 nobody 600 NoNewPrivs:0"
    contains "$output" "killed for using"
}

@test "--gpu-mem is for its own component of a heterogeneous job" {
    run -0 srun --quiet -n1 --gpu-mem=2G gpu-client total : -n1 sh -c 'echo "none $(gpu-client count)"'
    same "$(sort <<<"$output" | xargs)" "2048 none 0"
    sbatch --hold <<<$'#!/bin/sh\n#SBATCH --gpu-mem=2G\n#SBATCH hetjob\n#SBATCH -n1\n#SBATCH hetjob\n#SBATCH --gpu-mem=4G\ntrue'
    same "$(squeue -h -o %b | sed 's|^gres.||' | sort | xargs)" "N/A shard:2 shard:4"
}

@test "--gpu-mem becomes shards, rounded up, in sbatch, srun and salloc" {
    run -0 batch --gpu-mem=2G <<<'echo $SLURM_SHARDS_ON_NODE; gpu-client total; srun gpu-client total'
    same "${lines[*]}" "2 2048 2048"
    run -0 srun --gpu-mem 2.5GiB gpu-client total
    same "$output" 3072
    run -0 salloc --quiet --gpu-mem=500 sh -c 'srun gpu-client total; srun --gres=none gpu-client count'
    same "${lines[*]}" "1024 0"
}

@test "--gpu-mem works on an #SBATCH line, and the command line wins" {
    run -0 batch <<<$'#SBATCH --gpu-mem=3G\ngpu-client total'
    same "$output" 3072
    run -0 batch --gpu-mem=1G <<<$'#SBATCH --gpu-mem 3G\ngpu-client total'
    same "$output" 1024
}

@test "--gpu-mem turns a script's one GPU into a share of that type" {
    local gres type
    type=$(grep -om1 'Type=[^ ]*' "$CLUSTER/gres.conf")
    for gres in gpu gpu:1 "gpu:${type#*=}:1" shard:5; do
        run -0 batch --gpu-mem=2G <<<"#SBATCH --gres=$gres"$'\ngpu-client total'
        same "$output" 2048
    done
}

@test "--gpu-mem is refused at once if it is no size, or goes with several GPUs" {
    run -255 sbatch --gpu-mem=lots --wrap=true
    contains "$output" "--gpu-mem: 'lots' is not a size"
    run ! sbatch --gpu-mem=0 --wrap=true
    contains "$output" "a share cannot be empty"
    run ! sbatch --gpu-mem=2G --gres=gpu:2 --wrap=true
    contains "$output" "a share of one GPU on each node; --gres=gpu:2 asks for more"
    run ! sbatch --gpu-mem=2G --gpus=2 --wrap=true
    contains "$output" "leave out --gpus"
    run ! sbatch --gpu-mem=100G --wrap=true
    contains "$output" "not available"
    same "$(squeue -h)" ""
}

@test "a job that a share submits has its own lot, or none" {
    run -0 batch --gpu-mem=1G <<'END'
sbatch -Q -o whole.out --gres=gpu:1 --wrap='gpu-client total touch whole'
sbatch -Q -o share.out --gpu-mem=3G --wrap='gpu-client try 2500 touch share'
until [[ -e whole && -e share ]]; do sleep 0.05; done
END
    eventually cluster_is_empty
    same "$(cat whole.out share.out | xargs)" "7936 ok"
}

@test "gpulot run inside a share stays within it" {
    run -0 batch --gpu-mem=3G <<<'gpulot run --gpu-mem 1G -- gpu-client total; gpulot run -- gpu-client total try 3500'
    same "${lines[*]:0:3}" "1024 3072 refused"
}

@test "gpulot slurm check finds nothing wrong with what gpulot slurm config printed" {
    run -0 on n1 gpulot slurm check --node n1
    contains "${lines[0]}" "note: $CLUSTER/slurm.conf: devices are not constrained"
    same "${lines[1]}" "n1: 4 GPUs, 0 problems"
}
