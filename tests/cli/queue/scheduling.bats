#!/usr/bin/env bats
# Where and when jobs start: packing, backfill, estimates, neighbours, CPUs and threads.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

setup() {
    sandbox
    unset "${!OMP_@}" "${!MKL_@}" "${!OPENBLAS_@}"
}

teardown() {
    end_users
    end_everything
}

placed() {
    gpulot queue --json | jq -c 'map(.gpus)'
}

# estimates: for each waiting job, in how many minutes it is to start.
estimates() {
    gpulot queue --json | jq -c 'map(select(.state != "running") |
        .estimated_start | if . then (. - now) / 600 | round * 10 else . end)'
}

# Sets EVEN and ODD to CPUs of ours that the simulator puts in the first and second NUMA node.
two_nodes() {
    local cpu
    for cpu in $(seq 0 $(($(nproc --all) - 1))); do
        if taskset -c "$cpu" true 2>/dev/null; then
            if ((cpu % 2)); then ODD=$cpu; else EVEN=$cpu; fi
        fi
    done
    [[ ${EVEN:-} && ${ODD:-} ]] || skip "it needs a CPU with an even number and one with an odd"
    BOTH=$(taskset -c "$EVEN,$ODD" sh -c "$MY_CPUS")
}

MY_CPUS='grep Cpus_allowed_list /proc/self/status | cut -f 2'
MY_THREADS='echo "${OMP_NUM_THREADS--} ${MKL_NUM_THREADS--} ${OPENBLAS_NUM_THREADS--}"'

@test "lots spread over idle cards, and are packed while a whole-GPU job waits, even behind them" {
    machine --gpus 3x8G
    holder a --gpu-mem 2G --hold
    holder b --gpu-mem 2G --hold
    holder pair --gpus 2 --hold
    gpulot release --all
    same "$(placed)" "[[0],[0],[1,2]]"
    touch pair.end
    gpulot wait pair
    holder c --gpu-mem 2G --array 1-2
    same "$(placed)" "[[0],[0],[1],[2]]"
}

@test "an array with a % limit has lots packed for it only while it may start a task" {
    machine --gpus 4x8G
    holder a --gpu-mem 2G --hold
    holder b --gpu-mem 2G --hold
    holder whole --array 1-2%1 --hold
    gpulot release --all
    same "$(placed)" "[[0],[0],[1],[]]"
    holder c --gpu-mem 2G
    same "$(placed)" "[[0],[0],[1],[],[2]]"
}

# many_kinds COUNT OPTION...: that many arrays, each of which has a lane of its own.
many_kinds() {
    local n
    for ((n = 0; n < $1; n++)); do
        printf '#!/bin/sh\n#SBATCH --array=1-4%%2\ntrue\n' >"$n.sbatch"
    done
    gpulot submit "${@:2}" ./*.sbatch >/dev/null
}

@test "however many kinds of job wait for one card, later jobs get the others in their order" {
    machine --gpus 3x8G
    CUDA_VISIBLE_DEVICES=0 holder first
    CUDA_VISIBLE_DEVICES=0 many_kinds 200
    holder later
    is later running
    holder large --gpus 2
    holder last
    is last pending
    touch later.end
    eventually is large running
}

@test "a short job fills a gap from behind any number of kinds that are too long for it" {
    machine --gpus 2x8G
    holder first --time 1h
    holder large --gpus 2
    many_kinds 200 --time 2h
    holder long --time 2h
    holder short --time 30m
    is short running
    count_is running 2
}

@test "a job that ends before a reservation begins goes first, from anywhere in the queue" {
    machine --gpus 2x8G
    holder first --time 1h
    holder large --gpus 2
    holder unlimited
    holder long --time 2h --array 1-200
    holder short --time 30m
    is short running
    count_is running 2
    touch short.end
    gpulot wait short
    count_is running 1
    touch first.end
    eventually is large running
}

@test "the kill grace counts as part of a backfilled job" {
    machine --gpus 2x8G
    holder first --time 1h
    holder large --gpus 2
    run -75 env GPULOT_KILL_GRACE=40m gpulot run --no-wait --time 30m -- true
    gpulot run --no-wait --time 30m -- true
}

@test "nothing passes a job that waits for one with no time limit" {
    machine --gpus 2x8G
    holder first
    holder large --gpus 2 --time 1h
    holder short --time 1s
    same "$(states)" "running pending pending"
    same "$(of short .reason)" "waiting its turn behind an earlier job"
    same "$(estimates)" "[null,null]"
}

@test "a job of any length may have the memory that a reservation leaves over" {
    machine --gpus 1x8G
    holder first --gpu-mem 5G --time 1h
    holder large --gpu-mem 6G
    holder small --gpu-mem 1G --array 1-2
    same "$(states)" "running pending running pending"
    touch first.end
    eventually is large running
}

@test "the limits and reservations of other gpulots count, through the ledger alone" {
    machine --gpus 2x8G
    GPULOT_HOME=$PWD/other in_background gpulot run --time 1h -- gpu-client touch ready until end
    eventually test -e ready
    GPULOT_HOME=$PWD/third in_background gpulot run --gpus 2 --time 3h -- true 2>said
    eventually grep waiting said
    holder long --time 2h
    holder short --time 10m
    same "$(states)" "pending running"
    same "$(estimates)" "[240]"
    touch end short.end
    wait $!
}

@test "users with queues of their own backfill before each other's reservations, on neighbours" {
    lab --gpus 4x8G --topology nvlink=2
    local ann=61021 ben=61022 cy=61023
    state() { as "$1" gpulot queue --json | jq -c 'map([.state, .gpus])'; }
    as $ann gpulot submit --time 1h -- gpu-client until ann.end
    as $ben gpulot submit --gpus 4 -- gpu-client touch ben.ready until end
    as $cy gpulot submit --gpus 2 --time 2h -- true
    as $cy gpulot submit --gpus 2 --time 10m -- gpu-client until cy.end
    same "$(state $cy)" '[["pending",[]],["running",[2,3]]]'
    same "$(as $ben gpulot show --json 1 | jq '(.estimated_start - now) / 600 | round')" 6
    touch ann.end cy.end
    eventually test -e ben.ready
    as $cy gpulot wait 2
    same "$(state $cy)" '[["pending",[]]]'
}

@test "a job that has outlived its limit may end at any moment" {
    machine --gpus 2x8G
    # Its keeper is dead, and only a command of that other home would end it.
    GPULOT_HOME=$PWD/other GPULOT_KILL_GRACE=1s in_background gpulot run --time 2s -- \
        sh -c 'kill -KILL $PPID; exec gpu-client touch ready until end'
    eventually test -e ready
    holder large --gpus 2
    is_unknown() { [[ $(of large .estimated_start) == null ]]; }
    eventually is_unknown
    is large pending
    touch end
    GPULOT_HOME=$PWD/other gpulot daemon stop
}

@test "queue and show estimate starts from the time limits, as far as those go" {
    machine --gpus 2x8G
    holder first --time 1h
    holder second --time 2h
    holder large --gpus 2 --time 3h
    holder gap --time 30m
    holder open --gpus 2
    holder last --time 1h
    holder held --time 1m --hold
    same "$(estimates)" "[120,60,300,null,null]"
    same "$(of first .estimated_start)" null
    [[ $(gpulot queue large) =~ "2 whole GPUs; starts in about "(2h|1h59m) ]]
    contains "$(gpulot show large)" "est. start  $(date -d "@$(of large .estimated_start)" +%F)"
    lacks "$(gpulot show last)" "est. start"
    "$(gpulot slurm-commands --directory)/squeue" -h -j 3 -o %S | grep -E '^[0-9-]{10}T'
}

@test "an estimate keeps to an array's limit" {
    machine --gpus 4x8G
    holder tasks --time 1h --array 1-5%2
    same "$(estimates)" "[60,60,120]"
}

@test "the first 5,000 waiting jobs have estimates, across the pages of a listing" {
    machine --gpus 1x8G
    holder many --time 1h --array 1-5100
    same "$(gpulot queue --json | jq -c 'map(.estimated_start | values) | [length, . == unique]')" \
        "[5000,true]"
}

@test "a job with several GPUs gets those that NVLink joins, or else a PCIe switch" {
    machine --gpus 8x8G --topology nvlink=2,pcie=4
    GPULOT_USE_GPUS=0 holder one
    holder pair --gpus 2
    holder four --gpus 4
    same "$(placed)" "[[0],[2,3],[4,5,6,7]]"
    touch pair.end four.end
    gpulot wait pair four
    same "$(GPULOT_USE_GPUS=3,4,6 gpulot run --gpus 2 --gpu-mem 1G -- printenv GPULOT_GPUS)" 4,6
    same "$(GPULOT_USE_GPUS=1,7 gpulot run --gpus 2 -- printenv GPULOT_GPUS)" 1,7
}

@test "a job with several GPUs runs on the CPUs of their NUMA node, if it may and they are enough" {
    two_nodes
    machine --gpus 4x8G --topology numa=2
    on() { GPULOT_USE_GPUS=$1 taskset -c "$2" gpulot run "${@:3}" -- sh -c "$MY_CPUS"; }
    same "$(on 0,1 "$EVEN,$ODD" --gpus 2)" "$EVEN"
    same "$(on 1,2,3 "$EVEN,$ODD" --gpus 2)" "$ODD"
    same "$(on 1,2 "$EVEN,$ODD" --gpus 2)" "$BOTH"
    same "$(on 2,3 "$EVEN,$ODD" --gpus 2 --cpus 2)" "$BOTH"
    same "$(on 2,3 "$EVEN" --gpus 2)" "$EVEN"
    same "$(on 2 "$EVEN,$ODD" --gpus 1)" "$BOTH"
}

@test "a queued job has its submitter's CPUs, not the daemon's, and passes no binding on" {
    two_nodes
    machine --gpus 4x8G --topology numa=2
    taskset -c "$ODD" gpulot submit -- sh -c "$MY_CPUS"
    echo "$MY_CPUS" >cpus.sh
    taskset -c "$EVEN,$ODD" gpulot submit --gpus 2 --after 1 -- \
        sh -c 'sh cpus.sh; gpulot submit -- sh cpus.sh >/dev/null 2>&1'
    gpulot wait 1 2
    gpulot wait 3
    same "$(gpulot logs 1) $(gpulot logs 2) $(gpulot logs 3)" "$ODD $EVEN $BOTH"
}

@test "a bound job that submits does not shrink the machine to its node" {
    two_nodes
    machine --gpus 4x8G --topology numa=2
    unset GPULOT_CPUS
    taskset -c "$EVEN,$ODD" gpulot run --gpus 2 -- gpulot submit --cpus 2 -- true
    gpulot wait
}

@test "the simulator refuses a topology that it cannot read" {
    run -125 gpulot simulate --gpus 4x8G --topology nvlink=0 -- true
    contains "$output" "'nvlink=0'"
    run -125 gpulot simulate --gpus 4x8G --topology ring=2 -- true
    contains "$output" "'ring=2'"
    gpulot simulate --gpus 4x8G --topology ' NVLink = 2 , numa=4' -- true
}

@test "--gpu-type chooses among mixed cards, and a wait for one type holds up no other" {
    machine --gpus 1x8G,1x24G
    holder big --gpu-type 24GiB --array 1-2
    holder any
    same "$(placed)" "[[1],[],[0]]"
}

@test "thread counts follow --cpus, unless the user has set them" {
    machine --gpus 1x8G
    same "$(gpulot run -- sh -c "$MY_THREADS")" "- - -"
    same "$(gpulot run --cpus 1 -- sh -c "$MY_THREADS")" "1 1 1"
    same "$(MKL_NUM_THREADS=2 gpulot run --cpus 4 -- sh -c "$MY_THREADS")" "4 2 4"
    same "$(OMP_NUM_THREADS=2 gpulot run --cpus 4 -- sh -c "$MY_THREADS")" "2 - -"
    same "$(gpulot run --cpus 4 -- gpulot run --cpus 3 -- sh -c "$MY_THREADS")" "3 3 3"
}

@test "a script's thread counts are for one task, and follow a retry" {
    machine --gpus 1x8G
    local options id=0
    for options in '-J plain' '-n 2 -c 3' '-c 1' '-n 4' '--cpus-per-gpu 5'; do
        printf '#!/bin/sh\n#SBATCH -o log%d %s\n%s\n' $((++id)) "$options" "$MY_THREADS" >job.sh
        gpulot submit job.sh
    done
    gpulot wait
    same "$(cut -d ' ' -f 1 log? | xargs)" "- 3 1 1 5"
    gpulot retry --cpus 6 1
    gpulot wait
    same "$(tail -n 1 log1)" "6 6 6"
}

@test "a successor does not inherit thread counts, but for those that the job set itself" {
    machine --gpus 1x8G
    echo "$MY_THREADS" >threads.sh
    gpulot submit --cpus 4 -- sh -c 'gpulot submit -- sh threads.sh
        gpulot submit --cpus 2 -- sh threads.sh
        MKL_NUM_THREADS=3 gpulot submit --cpus 2 -- sh threads.sh'
    gpulot wait 1
    gpulot wait 2-4
    same "$(gpulot logs 2), $(gpulot logs 3), $(gpulot logs 4)" "- - -, 2 2 2, 2 3 2"
}
