#!/usr/bin/env bats
# Every attempt of a job is kept, and `show`, `report` and `sacct` use them.

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 1x8G
    eval "$(gpulot slurm-commands 2>/dev/null)"
}

teardown() {
    end_everything
}

# history_of JOB FIELDS
history_of() {
    of "$1" ".history | map([$2])"
}

@test "retry keeps the attempt before it, with the lot that it had" {
    gpulot submit --gpu-mem 1G --time 1h -- gpu-client alloc 1500 sleep 0.2
    run -1 gpulot wait
    first=$(of 1 '[.exit_code, .started, .ended, .peak_mib]')
    gpulot retry --gpu-mem 2G --time 2h 1
    gpulot wait
    gpulot daemon stop
    same "$(history_of 1 '.attempt, .state, .gpus, .gpu_mem_mib, .time_limit_seconds, .hit_lot')" \
        '[[1,"failed",[0],1024,3600,true],[2,"done",[0],2048,7200,false]]'
    same "$(of 1 '.history[0] | [.exit_code, .started, .ended, .peak_mib]')" "$first"
    same "$(of 1 '.history[1].peak_mib == .peak_mib and .peak_mib >= 1500')" true
    run -0 gpulot show 1
    contains "$output" "attempt 1   failed, exit code "
    contains "$output" "hit its lot of 1 GiB"
}

@test "the history has what began, whether the job waits, runs or was cancelled while it waited" {
    holder job --hold
    same "$(of job .history)" "[]"
    gpulot release job
    eventually test -e job.ready
    same "$(history_of job '.attempt, .state, .ended')" '[[1,"running",null]]'
    gpulot drain 0
    scontrol requeue 1
    eventually is job pending
    same "$(history_of job '.attempt, .state')" '[[1,"cancelled"]]'
    gpulot cancel job
    gpulot retry job
    gpulot cancel job
    same "$(history_of job '.attempt, .state')" '[[1,"cancelled"]]'
    contains "$(gpulot show job)" "attempt 1   requeued"
    same "$(sacct -nPD -o State -j 1)" $'REQUEUED\nCANCELLED'
    same "$(sacct -nPD -o State -s RQ)" REQUEUED
}

@test "each try under --retries is an attempt, and sacct --duplicates lists them" {
    # shellcheck disable=SC2016
    gpulot submit --gpus 0 --retries 2 -- sh -c 'echo >>tries; exit $((3 - $(wc -l <tries)))'
    gpulot wait
    same "$(history_of 1 '.state, .exit_code')" '[["failed",2],["failed",1],["done",0]]'
    same "$(sacct -nP -o JobID,State,ExitCode)" "1|COMPLETED|0:0"
    same "$(sacct -nP -o JobID,State,ExitCode --duplicates)" $'1|FAILED|2:0\n1|FAILED|1:0\n1|COMPLETED|0:0'
}

@test "the report counts what earlier attempts claimed and wasted" {
    gpulot submit --gpu-mem 2G --retries 1 -- sh -c 'sleep 0.3; test -e again || { touch again; exit 1; }'
    gpulot wait
    gpulot report --json | jq -e --argjson history "$(of 1 .history)" '
        def near(x): (. - x | fabs) < 10;
        ($history | map((.ended - .started) * 2048)) as [$failed, $done]
        | .jobs == 1 and .states.done == 1 and .states.failed == 0 and .earlier_attempts == 1
          and .started == $history[0].started and (.unsuccessful_mib_seconds | near($failed))
          and all(., .gpus[0]; .claimed_mib_seconds | near($failed + $done))'
    contains "$(gpulot report)" "1 earlier attempt ran for"
    contains "$(gpulot report --html)" "[[1,0,2048],[0,0,2048]]"
}

@test "a history that is longer than a page comes whole" {
    gpulot submit --gpus 0 --retries 1 --array 1-2 -- false
    run -1 gpulot wait
    store=$(gpulot daemon status --json | jq -r .directory)/queue.db
    gpulot daemon stop
    sqlite3 "$store" 'UPDATE jobs SET attempt = 2500;
        INSERT INTO earlier_attempts SELECT job, value, lane, time_seconds, ender, gpus, outcome
        FROM earlier_attempts, generate_series(2, 2499)'
    same "$(of 2 '.history | map(.attempt) == [range(1; 2501)]')" true
    same "$(sacct -nPD -o JobIDRaw | uniq -c | xargs)" "2500 1 2500 2"
    same "$(gpulot report --json | jq .earlier_attempts)" 4998
}

@test "a requeue that is refused for one job changes none" {
    holder first --gpu-mem 1G
    holder second --gpu-mem 1G --no-requeue
    eventually test -e first.ready -a -e second.ready
    run -1 scontrol requeue 1,2
    contains "$output" "job 2 was submitted with --no-requeue"
    same "$(of first '[.state, .attempts, .reason]')" '["running",1,null]'
}
