#!/usr/bin/env bats
# gpulot slurm pack on a cluster as sites run them. n1 has 56 CPUs and ten 8 GiB cards of the type
# "small", and n2 has four 40 GiB cards of the type "a100_40gb". Neither word is in a card's name.
# PACK_SCRIPTS is the number of scripts in the first test.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154,SC2317

load slurm
load pack
load ../cli/queue

setup_file() {
    nodes_prepare
    for i in {4..9}; do
        ln -s /dev/null "$CLUSTER/dev/nvidia$i"
    done
    cat >"$CLUSTER/gres.conf" <<END
AutoDetect=off
NodeName=n1 Name=gpu Type=small File=$CLUSTER/dev/nvidia[0-9]
NodeName=n2 Name=gpu Type=a100_40gb File=$CLUSTER/dev/nvidia[0-3]
END
    sed -i 's/^GresTypes=.*/GresTypes=gpu/; s/ Gres=gpu:4,shard:32//
        s/^NodeName=n1 .*/& CPUs=56 RealMemory=16384 Gres=gpu:small:10 Weight=1/
        s/^NodeName=n2 .*/& Gres=gpu:a100_40gb:4 Weight=2/' "$CLUSTER/slurm.conf"
    cat >>"$CLUSTER/slurm.conf" <<END
PartitionName=lab Nodes=n1 State=UP
PartitionName=capped Nodes=n2 MaxCPUsPerNode=8 MaxTime=30 State=UP
END
    # The nodes differ, so each is started on its own, and the controller with the first.
    (NODES=(n1) NODE_OPTIONS=(--gpus 10x8G) && nodes_are_idle() { true; } && nodes_start)
    (NODES=(n2) NODE_OPTIONS=(--gpus 4x40G) && start_controller() { true; } && nodes_start)
}
teardown_file() { nodes_stop; }
setup() {
    released=${GPULOT_RELEASED:-}
    login
    # Both nodes have one host name, so a script knows its node by the simulated machine.
    program node 'basename "$(grep -lF "$GPULOT_DEVICE_DIR" "$CLUSTER"/n?.env)" .env'
}
teardown() { cancel_all; }

@test "a user with no rights runs scripts that say module load, 28 at once with two CPUs each" {
    [[ -e /usr/share/modules/init/bash ]] || skip "install environment-modules"
    local count=${PACK_SCRIPTS:-200} as_user=() home=$CLUSTER/home
    ((EUID)) || as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    mkdir -m 777 "$home" && cd "$home"
    mkdir bin vision modules
    cp -a "$BUILD"/{gpulot,lib,tests/bin/gpu-client} bin
    export HOME=$home GPULOT_HOME=$home/state PATH=$home/bin:$PATH
    printf '#%%Module\nprepend-path PATH %s\n' "$home/vision" >modules/vision
    cat >vision/analyse <<'END'
#!/bin/sh
echo "$1 $SLURM_CPUS_ON_NODE" >>started
exec gpu-client alloc 1700 until go
END
    chmod +x vision/analyse
    "$ROOT/scripts/make-jobs" "$count" jobs

    run -0 "${as_user[@]}" bash -c '. /usr/share/modules/init/bash && module use "$PWD/modules" &&
        gpulot slurm pack --partition lab --gpu-mem 2G --script-cpus 2 jobs/*.sbatch'
    contains "$output" "packed $count scripts into 1 allocation of: --gres=gpu:10 --cpus-per-task=56"
    eventually pack_has '.running == 28'
    eventually lines_are started 28
    same "$(squeue -h -o %C)" 56
    pack_is '[.running, .done]' '[28,0]'
    touch go
    run -0 "${as_user[@]}" gpulot slurm status --wait
    contains "$output" "$count of $count done"
    same "$(find results/done -type f ! -user root | wc -l)" "$count"
    same "$(sort -u started | grep -c ' 2$') $(wc -l <started)" "$count $count"
}

@test "Slurm is asked for each type that the scripts name, and its grant is trusted" {
    script large 'echo "large $(gpu-client total)" >>ran' --gres=gpu:a100_40gb:1 --array=1-3
    script small 'echo "small $(node)" >>ran' --gpus=SMALL:1 --array=1-3
    script either 'echo either >>ran'
    run -0 gpulot slurm pack --dry-run -N 2 large small
    contains "$output" "1 allocation of: --gres=gpu:small:2 "
    contains "$output" "; and 1 allocation of: --gres=gpu:a100_40gb:2 "
    gpulot slurm pack --wait large small either
    same "$(sed -E 's/ 40[0-9]{3}$/ 40G/' ran | sort | uniq -c | xargs)" "1 either 3 large 40G 3 small n1"
}

@test "the user's number of GPUs gets the scripts' type, and the user's type overrides theirs" {
    script job 'echo $(node) >>ran' --gres=gpu:a100_40gb:1
    gpulot slurm pack --wait --dir 1 --gpus 2 job
    SBATCH_GRES=gpu:2 gpulot slurm pack --wait --dir 2 job
    gpulot slurm pack --wait --dir 3 --gres=gpu:small:1 job
    same "$(xargs <ran)" "n2 n2 n1"
}

@test "scripts that are too large for the cards are left for an allocation that fits them" {
    script large $'#GPULOT --gpu-mem 12G\necho "large $(node)" >>ran' --array=1-24
    script little $'#GPULOT --gpu-mem 2G\necho little >>ran' --array=1-13
    script huge $'#GPULOT --gpu-mem 60G\ntrue'
    run -1 gpulot slurm pack --wait little large huge
    same "$(sort ran | uniq -c | xargs)" "24 large n2 13 little"
    pack_is '.allocations | map(.node)' '["n1","n2"]'
    pack_is '.failures | map(.script)' '["huge"]'
    contains "$output" "no other kind of node in the partition fits it"
}

@test "the search for larger cards keeps to the nodes that the user allows" {
    script large $'#GPULOT --gpu-mem 12G\ntrue'
    for option in --nodelist=n1 --exclude=n2; do
        run -1 gpulot slurm pack --wait "$option" large
        contains "$output" "the largest here has 7.75 GiB"
        pack_is '.allocations | map(.node | values)' '["n1"]'
    done
}

@test "each script has its own directories inside the site's, which are left as they were" {
    mkdir local temporary
    touch local/theirs
    script job 'echo $SLURM_ARRAY_TASK_ID | tee $TMPDIR/a >$SLURM_TMPDIR/b
        gpu-client touch up-$SLURM_ARRAY_TASK_ID until up-1 until up-2
        echo $(cat $TMPDIR/a $SLURM_TMPDIR/b) $(dirname $TMPDIR $SLURM_TMPDIR) >>seen' --array=1-2
    SLURM_TMPDIR=$PWD/local TMPDIR=$PWD/temporary gpulot slurm pack --wait --gpu-mem 1G job
    same "$(sort seen | xargs)" "1 1 $PWD/temporary $PWD/local 2 2 $PWD/temporary $PWD/local"
    same "$(find local temporary -mindepth 1)" local/theirs
}

@test "a squeue that succeeds with an empty list makes no script run twice" {
    program squeue "test -e '$PWD/blind' && exit; exec $(command -v squeue) \"\$@\""
    script slow 'echo slow >>ran; gpu-client touch up until go'
    script other 'echo other >>ran; gpu-client touch other.up until other.go'
    gpulot slurm pack -N 2 --gres=gpu:1 slow other
    eventually ls up other.up
    touch blind other.go
    one_is_left() { [[ $(real squeue -h | wc -l) == 1 ]]; }
    eventually one_is_left
    run -1 gpulot slurm pack slow other
    contains "$output" "squeue left out job"
    rm blind && touch go
    gpulot slurm status --wait
    lines_are ran 2
}

@test "the step variables of the submitting shell do not narrow an allocation" {
    export SLURM_STEP_ID=0 SLURM_STEP_GPUS=3
    script job true --gres=gpu:2
    gpulot slurm pack --wait job
    sbatch -Q --wait --gres=gpu:1 --wrap 'CUDA_VISIBLE_DEVICES=0,3 gpulot run -- printenv GPULOT_GPUS >card'
    same "$(<card)" 0
}

@test "the request keeps within the partition's limits, and one that cannot start says so" {
    script job true --array=1-20
    run -0 gpulot slurm pack --wait -p capped --gpu-mem 2G job
    contains "$output" "--gres=gpu:4 --cpus-per-task=8 "
    lacks "$output" "does not expect"

    run -0 gpulot slurm pack --dir cpus -p capped -c 12 job
    contains "$output" "Slurm does not expect to start such an allocation"
    eventually sh -c 'gpulot slurm status --dir cpus | grep "Slurm will never start allocation"'

    run -1 gpulot slurm pack --dir time --wait -p capped --time 60 job
    contains "$output" "its --time is above the partition's limit (PartitionTimeLimit); cancel it"
}

@test "a pack that the last release began is taken up" {
    GPULOT_RELEASED=$released run --separate-stderr "$ROOT/scripts/build-released"
    ((status != 77)) || skip "$stderr"
    script good 'echo good >>ran'
    script bad 'echo bad >>ran; test -e input'
    run -1 "$output/gpulot" slurm pack --wait good bad
    pack_is '[.done, .failed]' '[1,1]'
    touch input
    gpulot slurm pack --wait good bad
    same "$(sort ran | xargs)" "bad bad good"
}
