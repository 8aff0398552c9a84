#!/usr/bin/env bats
# Processes that use a GPU under no claim: naming them, the administrator's hook, and gpulot_only.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

ANN=61001 BEN=61002

setup() {
    sandbox
    lab --gpus 2x8G
    program hook 'echo $GPULOT_OUTSIDE_USER $GPULOT_OUTSIDE_PROGRAM $GPULOT_OUTSIDE_PID \
        $GPULOT_OUTSIDE_GPU $GPULOT_OUTSIDE_MIB $GPULOT_OUTSIDE_ENDED >>"${0%/*}/../told"'
    export GPULOT_OUTSIDE_HOOK=$PUBLIC/bin/hook
}

teardown() {
    end_users
}

# outside UID NAME GPU: uses that GPU without gpulot, and returns once it does. Its pid is in NAME.
outside() {
    in_background as "$1" env CUDA_VISIBLE_DEVICES="$3" \
        sh -c 'echo $$ >"$0"; exec gpu-client alloc 1000 touch "$0.ready" until end' "$2"
    eventually test -e "$2.ready"
}

@test "gpus and top name the user and program of each process outside gpulot, and of no job" {
    as $BEN gpulot submit --gpu-mem 2G -- gpu-client alloc 500 touch ready until end
    eventually test -e ready
    outside $ANN ann 0
    outside $BEN ben 1
    same "$(as $BEN gpulot gpus --json | jq -c 'map(.outside | map([.uid, .pid, .program, .mib >= 1000]))')" \
        "[[[$ANN,$(<ann),\"gpu-client\",true]],[[$BEN,$(<ben),\"gpu-client\",true]]]"
    as $BEN gpulot gpus | grep -E "^ +$ANN +1[.0-9]* GiB +outside gpulot: gpu-client, process $(<ann)$"
    contains "$(as $BEN gpulot top --once)" "gpu-client ($ANN,"
    lacks "$(as $BEN gpulot run --gpus 2 --gpu-mem 1G -- gpulot gpus)" "outside gpulot"
}

@test "the hook is run once for each such process, which goes on, and never for a job" {
    serve_all
    as $BEN gpulot submit --mps --gpu-mem 2G -- gpu-client mps alloc 500 touch ready until end
    eventually test -e ready
    outside $ANN first 1
    eventually test -s told
    outside $ANN second 0
    eventually lines_are told 2
    same "$(cut -d ' ' -f 1-4,6 told)" "$ANN gpu-client $(<first) 1 no
$ANN gpu-client $(<second) 0 no"
    run ! gone "$(<first)"
}

@test "gpulot_only ends a user's process outside gpulot, and spares jobs, runs, picks and root" {
    GPULOT_GPULOT_ONLY=yes GPULOT_KILL_GRACE=1s serve_all
    as $BEN gpulot submit --gpu-mem 2G -- gpu-client alloc 500 touch job.ready until end
    in_background as $BEN gpulot run --gpu-mem 2G -- gpu-client alloc 500 touch run.ready until end
    # This one leaves the script that picked, and so does not descend from it.
    in_background as $BEN bash -c 'export CUDA_VISIBLE_DEVICES=$(gpulot pick --gpu-mem 2G)
        (gpu-client alloc 500 touch pick.ready until end & echo $! >picked)
        until [ -e end ]; do sleep 0.05; done'
    eventually test -e job.ready -a -e run.ready -a -e pick.ready
    outside 0 root 0
    trap '' TERM
    outside $ANN stubborn 0
    trap - TERM
    eventually gone "$(<stubborn)"
    same "$(grep yes told | cut -d ' ' -f 1,3)" "$ANN $(<stubborn)"
    same "$(gpulot gpus --json | jq -c '[.[].outside[].pid] | sort')" "$(jq -cs sort picked root)"
    same "$(gpulot gpus --json | jq 'map(.jobs) | add')" 3

    run as $ANN script -qec 'gpu-client alloc 100 until end' /dev/null
    same "$status" 143
    contains "$output" 'start it with `gpulot run`'
}
