#!/usr/bin/env bats
# The order in which jobs start, and the commands that watch and change it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

@test "whole GPUs, lots and jobs with no GPU run together, and whole and shared never meet" {
    machine --gpus 3x8G
    holder pair --gpus 2
    holder share --gpu-mem 2G
    holder share --gpu-mem 5G
    holder none --gpus 0
    holder whole
    same "$(states)" "running running running running pending"
    same "$(gpulot queue --json | jq -c 'map(.gpus)')" "[[0,1],[2],[2],[],[]]"
    same "$(claimed)" "7936 7936 7168"
    contains "$(of whole .reason)" "a whole GPU"
    touch share.end
    eventually is whole running
    same "$(of whole .gpus)" "[2]"
}

@test "CPUs and host memory are counted, and a waiting job says which it lacks" {
    machine --gpus 2x8G --cpus 4 --mem 8G
    holder first --gpus 0 --cpus 3 --mem 6G
    holder memory --gpus 0 --mem 3G
    holder cpus --gpus 0 --cpus 2
    same "$(of memory .reason)" "waiting for 3 GiB of host memory"
    same "$(of cpus .reason)" "waiting for 2 CPUs"
    touch first.end
    eventually count_is running 2
}

@test "small jobs do not starve a large one, but use what it cannot" {
    machine --gpus 2x8G,1x4G
    holder early --gpu-mem 5G
    holder large --gpus 2 --gpu-mem 7G
    holder small --gpu-mem 2G --array 1-3
    same "$(states)" "running pending running pending pending"
    same "$(of 3 .gpus)" "[2]"
    touch early.end
    eventually is large running
}

@test "the queue leaves room for a run that has waited longer" {
    machine --gpus 1x8G
    holder first --gpu-mem 4G
    in_background gpulot run -- sh -c 'echo run >>order' 2>said
    eventually grep waiting said
    gpulot submit --gpu-mem 1G --array 1-3 -- sh -c 'echo queue >>order'
    touch first.end
    gpulot wait
    same "$(head -n 1 order)" run
}

@test "a higher priority starts first, and otherwise the earlier job" {
    machine --gpus 1x8G
    holder first
    for job in a:0 b:5 c:-1 d:5 e:0; do
        gpulot submit --priority "${job#*:}" -- sh -c "echo ${job%:*} >>order"
    done
    touch first.end
    gpulot wait
    same "$(xargs <order)" "b d a e c"
}

@test "--after waits for success; a failure cancels the chain, and retry --failed brings it back" {
    machine --gpus 4x8G
    gpulot submit --name fetch -- sh -c 'until test -e end; do sleep 0.02; done; test -e mended'
    gpulot submit --after fetch --array 1-2 -- sh -c 'echo fit >>order'
    gpulot submit --after 2-3 -- sh -c 'echo plot >>order'
    same "$(of 2 .reason)" "waiting for job 1 to succeed"
    touch end
    run -1 gpulot wait
    same "$(states)" "failed cancelled cancelled cancelled"
    contains "$(of 2 .reason)" "job 1"
    touch mended
    gpulot retry --failed
    gpulot wait
    same "$(xargs <order)" "fit fit plot"
    run -1 gpulot submit --after 99 -- true
}

@test "--retries and --no-requeue contradict each other, and are refused together" {
    machine --gpus 1x8G
    run ! gpulot submit --retries 1 --no-requeue -- true
    contains "$output" "which --no-requeue forbids"
}

@test "--retries runs a failing job again, that many times and no more" {
    machine --gpus 1x8G
    gpulot submit --retries 2 -- sh -c 'echo try; exit 3'
    gpulot submit --retries 5 -- sh -c 'echo >>tries; test $(wc -l <tries) = 2'
    run -1 gpulot wait
    same "$(of 1 '[.state, .exit_code, .attempts]') $(of 2 '[.state, .attempts]')" '["failed",3,3] ["done",2]'
    same "$(gpulot logs 1 | xargs)" "try try try"
}

@test "the time limit sends TERM, then KILL" {
    machine --gpus 1x8G
    GPULOT_KILL_GRACE=1s gpulot submit --time 1s -- sh -c 'trap "echo term" TERM; while :; do sleep 0.05; done'
    run -1 gpulot wait
    same "$(of 1 '[.state, .signal]')" '["timeout",9]'
    contains "$(gpulot logs 1)" term
}

@test "cancel ends every process of a job, and takes ranges and names" {
    machine --gpus 1x8G
    GPULOT_KILL_GRACE=1s gpulot submit --retries 3 -- sh -c \
        '(setsid sh -c "trap \"\" TERM; echo \$\$ >stray; exec gpu-client alloc 100 hold" &); sleep 600'
    for name in a b clip-1 clip-2 e; do GPULOT_KILL_GRACE=1s gpulot submit --name $name -- true; done
    eventually test -s stray
    gpulot cancel 2-3 'clip-*'
    gpulot cancel 1
    gone "$(cat stray)"
    gpulot wait e
    same "$(states)" "cancelled cancelled cancelled cancelled cancelled done"
    run -0 gpulot cancel e
    run -1 gpulot cancel 7
    contains "$output" "there is no job '7'"
    run -2 gpulot cancel
    run -0 gpulot retry --failed
    contains "$output" "nothing to retry"
}

@test "a held job waits until it is released" {
    machine --gpus 1x8G
    holder first
    gpulot submit --array 1-2 -- true
    gpulot hold 2
    run -1 gpulot hold first
    touch first.end
    gpulot wait 1 3
    same "$(states)" "done held done"
    gpulot release --all
    gpulot wait 2
}

@test "retry can change what a job asks for, but not to what can never fit" {
    machine --gpus 1x8G
    gpulot submit --gpu-mem 1G -- sh -c 'test "$GPULOT_GPU_MEM" = 3072'
    run -1 gpulot wait
    run -1 gpulot retry --gpu-mem 9G 1
    contains "$output" "7.75 GiB"
    is 1 failed
    gpulot retry --gpu-mem 3G 1
    gpulot wait
}

@test "wait reports each job once, and succeeds only if all did" {
    machine --gpus 1x8G
    gpulot wait
    gpulot submit -- false
    gpulot submit -- true
    eventually is 2 "done"
    run -1 gpulot wait
    contains "$output" "1 done, 1 failed"
    gpulot submit -- true
    run -0 gpulot wait
    same "$output" "gpulot: 1 done"
    run -1 gpulot wait 1-3
    run -1 gpulot wait 9
}

@test "inside a job, wait covers what that job submitted" {
    machine --gpus 2x8G
    gpulot submit --gpus 0 --array 1-2 -- sh -c \
        'gpulot submit -- touch $GPULOT_JOB_ID && gpulot wait && test -e $GPULOT_JOB_ID'
    gpulot wait 1-2
}

@test "once a job has been reported and submitted again, its name means the new one" {
    machine --gpus 1x8G
    gpulot submit --name prepare -- false
    run -1 gpulot wait
    contains "$output" "gpulot retry --failed 1"
    gpulot submit --name prepare -- echo mended
    gpulot wait prepare
    gpulot submit --after prepare -- true
    gpulot wait
    same "$(gpulot logs prepare) $(gpulot queue --json prepare | jq length)" "mended 2"
}

@test "on a terminal, wait draws a bar with an estimate" {
    machine --gpus 1x8G
    holder first
    holder second
    in_background script -qefc "gpulot wait" screen >/dev/null </dev/null
    eventually grep -F "0/2, 1 running" screen
    touch first.end
    eventually grep -E '\[#+-+\] 1/2, 1 running, about .* left' screen
    touch second.end
    wait $!
}

@test "logs -f follows a job from before its start to its end" {
    machine --gpus 1x8G
    gpulot submit --hold -- sh -c 'echo one; until test -e end; do sleep 0.02; done; echo two'
    in_background gpulot logs -f 1 >seen
    gpulot release 1
    eventually grep one seen
    touch end
    wait $!
    same "$(cat seen)" $'one\ntwo'
}

@test "a job that cannot start fails, and says why" {
    machine --gpus 1x8G
    gpulot submit -- no-such-program
    mkdir gone && (cd gone && gpulot submit --hold -- true) && rmdir gone
    gpulot release 2
    run -1 gpulot wait
    same "$(of 1 '[.state, .exit_code]')" '["failed",127]'
    contains "$(gpulot logs 1)" "cannot run no-such-program"
    contains "$(of 2 .reason)" "cannot enter $PWD/gone"
}

@test "a script's kill 0 does not reach its keeper" {
    machine --gpus 1x8G
    gpulot submit -- sh -c 'trap "" TERM; kill 0'
    gpulot wait
}

@test "the table folds a long queue, and JSON never does" {
    machine --gpus 1x8G
    holder many --array 1-2500
    run -0 gpulot queue --all
    same "${#lines[@]}" 8
    contains "${lines[7]}" "2494 more"
    same "$(gpulot queue --each | wc -l)" 2501
    same "$(gpulot queue --json | jq '[.[].id] == [range(1; 2501)]')" true
    same "$(of 9 '[.id, .name, .state, .exit_code, .gpus, .gpu_mem_mib, .peak_mib, .hit_lot]')" \
        '[9,"many","pending",null,[],0,0,false]'
}

@test "a name stays text on a terminal and in JSON" {
    machine --gpus 1x8G
    gpulot submit --name $'\e[2J"é\xff\n\xc2\x9b' -- true
    gpulot wait
    for text in "$(gpulot queue --all)" "$(gpulot show 1)" "$(gpulot queue --all --json)"; do
        lacks "$text" $'\e'
        lacks "$text" $'\xff'
        lacks "$text" $'\xc2\x9b'
    done
    same "$(of 1 .name)" $'\e[2J"é\\xff\n\xc2\x9b'
}
