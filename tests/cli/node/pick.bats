#!/usr/bin/env bats
# gpulot pick. tests/cluster/ has it in Slurm's allocations.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

# holding: the UUIDs of the GPUs that have a claim.
holding() {
    gpulot gpus --json | jq -r '.[] | select(.claimed_mib > 0) | .uuid' | sort
}

@test "four scripts that pick in the same instant get four different GPUs, until they end" {
    machine --gpus 4x8G --cpus 1 --shuffle
    for n in 1 2 3 4; do
        in_background bash -c 'until [[ -e go ]]; do sleep 0.01; done
            export CUDA_VISIBLE_DEVICES=$(gpulot pick 1)
            gpu-client uuids touch up-$0 until end >>seen; true' "$n"
    done
    touch go
    eventually ls up-{1,2,3,4}
    same "$(sort seen)" "$(gpu-client uuids | sort)"
    run -75 gpulot pick --no-wait
    run -75 gpulot run --no-wait -- true
    touch end
    eventually claimed_is "0 0 0 0"
}

@test "the numbers are in the caller's own CUDA order, and within its CUDA_VISIBLE_DEVICES" {
    machine --gpus 4x8G --shuffle
    for setting in A=1 CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=3,1; do
        in_background env "$setting" bash -c 'export CUDA_VISIBLE_DEVICES=$(gpulot pick 2)
            echo $CUDA_VISIBLE_DEVICES >numbers; exec gpu-client uuids touch up hold >seen'
        eventually test -e up
        lines_are seen 2
        same "$(sort seen)" "$(holding)"
        kill_now $!
        rm up
        eventually claimed_is "0 0 0 0"
    done
    same "$(cat numbers)" 1,3
}

@test "the claim belongs to the script, however it calls" {
    machine --gpus 1x8G
    for call in 'gpulot pick' 'timeout 60 gpulot pick; true' 'gpulot pick | tr , " "' '(gpulot pick; true); true'; do
        for shell in bash sh; do
            run -0 "$shell" -c "gpu=\$( $call); echo \$\$"
            contains "${lines[0]}" "picked 0 until process ${lines[1]} ($shell) ends, with no fence and no memory cap"
        done
    done
}

@test "--pid names another process, and a pick waits for its turn" {
    machine --gpus 1x8G
    in_background sleep 600
    owner=$!
    run -0 bash -c "gpulot pick -q --pid $owner; true"
    same "$output" 0
    in_background bash -c 'gpu=$(gpulot pick 2>said); touch picked'
    eventually grep "waiting for a whole GPU" said
    test ! -e picked
    kill_now "$owner"
    eventually test -e picked
}

@test "a script that has exported one pick gets another GPU from the next, among those it began with" {
    machine --gpus 4x8G --shuffle
    run -0 timeout 20 bash -c 'export CUDA_VISIBLE_DEVICES=3,1,0
        gpu-client uuids >allowed
        for n in 1 2 3; do
            export CUDA_VISIBLE_DEVICES=$(gpulot pick)
            gpu-client uuids >>seen
        done'
    same "$(sort seen)" "$(sort allowed)"
    eventually claimed_is "0 0 0 0"
    same "$(find "$GPULOT_HOME" -name '*picks-*')" ""
}

@test "a pick that only the script's own end could make room for fails at once" {
    machine --gpus 1x8G
    for size in whole 5G; do
        run -1 timeout 20 bash -c 'export CUDA_VISIBLE_DEVICES=$(gpulot pick --gpu-mem $0)
            gpu=$(gpulot pick --gpu-mem $0)' "$size"
        contains "$output" "hold the GPUs that this one needs"
    done
    run -0 timeout 20 bash -c 'gpu=$(gpulot pick --gpu-mem 3G) && gpu=$(gpulot pick --gpu-mem 3G)'
}

@test "shares fit beside each other, and what a script uses is counted once" {
    machine --gpus 1x8G
    for n in 1 2 3; do
        in_background bash -c 'export CUDA_VISIBLE_DEVICES=$(gpulot pick --gpu-mem 2G)
            exec gpu-client alloc 1800 touch up-$0 hold' "$n"
        eventually test -e "up-$n"
    done
    run -75 gpulot pick --no-wait --gpu-mem 2G
}

@test "inside a job it picks among the job's GPUs, whatever the fence" {
    machine --gpus 4x8G --shuffle
    holder other
    eventually test -e other.ready
    for fence in "" --fence=environment; do
        # shellcheck disable=SC2086
        gpulot run --gpus 2 $fence -- bash -ec 'gpu-client uuids >own
            a=$(gpulot pick); b=$(gpulot pick)
            for gpu in $a $b; do CUDA_VISIBLE_DEVICES=$gpu gpu-client uuids; done >seen'
        same "$(sort seen)" "$(sort own)"
    done
}

@test "a request that cannot be met prints no number, and says why" {
    machine --gpus 2x8G
    run -1 --separate-stderr gpulot pick 3
    same "$output" ""
    contains "$stderr" "asks for 3 whole GPUs"
    run -2 gpulot pick one
    run -2 gpulot pick 0
    run -2 gpulot pick --pid 2147483647
    contains "$output" "there is no process"
}

@test "a pick is given back by its numbers, also from a subshell, or with all the others" {
    machine --gpus 3x8G
    cat >script.sh <<'END'
set -e
claimed() { env -u CUDA_VISIBLE_DEVICES gpulot gpus --json | jq -c 'map(.claimed_mib > 0)'; }
export CUDA_VISIBLE_DEVICES=$(gpulot pick -q)
second=$(gpulot pick -q) third=$(gpulot pick -q)
(gpulot pick -q --release "$second"; claimed)
gpulot pick --release "$second" 2>&1 | grep -o "holds no pick of '1'"
again=$(gpulot pick -q)
echo "$again"
gpulot pick -q --release
claimed
END
    same "$(bash script.sh | tr '\n' ' ')" "[true,false,true] holds no pick of '1' 1 [false,false,false] "
}
