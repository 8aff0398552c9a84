#!/usr/bin/env bats
# Which jobs a wait answers for, and that nothing else changes its verdict.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 4x8G
}

teardown() {
    end_everything
}

# elsewhere SCRIPT: runs it as if in another terminal.
elsewhere() {
    setsid -w bash -ec "$1"
}

# prune JOB...: makes them older than keep_history, and has the daemon forget them.
prune() {
    local store
    store=$(gpulot daemon status --json | jq -r .directory)/queue.db
    gpulot daemon stop
    sqlite3 "$store" "UPDATE jobs SET ended_ms = 1 WHERE id IN ($(IFS=, && echo "$*"))"
    run -1 gpulot show "$1"
}

@test "with nothing new, wait repeats its verdict, and after new work it gives a new one" {
    gpulot submit -- false
    run -1 gpulot wait
    first=$output
    gpulot daemon stop
    run -1 gpulot wait
    same "$output" "$first"
    gpulot submit -- true
    for _ in 1 2; do
        run -0 gpulot wait
        same "$output" "gpulot: 1 done"
    done
}

@test "another shell's wait does not use up this script's failure" {
    gpulot submit -- false
    run -1 elsewhere 'gpulot wait'
    run -1 elsewhere 'gpulot wait 1'
    gpulot submit -- true
    run -1 gpulot wait
    contains "$output" "1 done, 1 failed"
}

@test "another shell's jobs neither fail this script's wait nor hold it up" {
    gpulot submit -- true
    elsewhere 'gpulot submit -- false; gpulot submit -- timeout 30 gpu-client until end'
    eventually is 2 failed
    run -0 gpulot wait
    contains "$output" "gpulot wait --all"
    touch end
    run -1 gpulot wait --all
    contains "$output" "1 done, 1 failed"
    gpulot wait
    run -2 gpulot wait --all 1
}

@test "two scripts in one terminal each get their own verdict, and their parent gets both" {
    script='gpulot submit -- $0; touch $0.queued
        until test -e true.queued -a -e false.queued; do sleep 0.02; done
        gpulot wait; gpulot wait; echo $? >$0.status'
    in_background bash -c "$script" false
    bash -c "$script" true
    wait $!
    same "$(cat true.status false.status | xargs)" "0 1"
    run -1 gpulot wait
    contains "$output" "1 done, 1 failed"
}

@test "submits in substitutions, pipes, loops and child scripts are the script's own" {
    elsewhere 'gpulot submit --hold -- true'
    run -1 bash -c 'id=$(gpulot submit -- false | cat)
        echo true | gpulot submit --from - | cat
        seq 2 | while read -r _; do gpulot submit -- true; done
        seq 2 | xargs -I{} sh -c "gpulot submit -- true; :"
        timeout 60 gpulot wait'
    contains "$output" "5 done, 1 failed"
}

@test "a shell that has queued nothing answers for all jobs, and repeats that too" {
    elsewhere 'gpulot submit -- false'
    run -1 elsewhere 'gpulot wait'
    run -1 elsewhere 'gpulot wait'
    elsewhere 'gpulot submit -- true'
    elsewhere 'gpulot wait'
}

@test "a script's wait covers the hooks of its jobs, and what its jobs submit" {
    gpulot submit --on-end 'sleep 0.1; touch hooked' -- \
        gpulot submit -- gpulot submit -- sh -c 'sleep 0.1; exit 3'
    run -1 gpulot wait
    contains "$output" "3 done, 1 failed"
    test -e hooked
}

@test "jobs that a shell retries or releases become its own" {
    gpulot submit -- true
    gpulot wait
    elsewhere 'gpulot submit -- false; gpulot submit --hold -- false; ! gpulot wait 2'
    gpulot retry 2
    gpulot release 3
    run -1 gpulot wait
    contains "$output" "gpulot: 2 failed"
}

@test "a name means the script's own jobs, and the same ones the second time" {
    gpulot submit --name fit -- false
    run -1 elsewhere 'gpulot wait 1'
    elsewhere 'gpulot submit --name fit -- true; gpulot wait fit'
    run -1 gpulot wait fit
    gpulot submit --name plot -- false
    gpulot submit --name plot -- true
    run -1 gpulot wait plot
    run -1 gpulot wait plot
}

@test "a failure counts after its job has been pruned, however the job is named" {
    gpulot submit --name fit --array 1-3 -- sh -c 'test $GPULOT_ARRAY_INDEX != 1'
    eventually count_is "done" 2
    eventually is 1 failed
    prune 1
    for jobs in 'fi*' fit 1-3 '1_*' 1_1-2 ""; do
        run -1 gpulot wait ${jobs:+"$jobs"}
        contains "$output" "done, 1 failed"
        contains "$output" "older than keep_history"
    done
    run -1 gpulot wait 1
    gpulot wait 2-3
    gpulot submit --after 1-3 -- true
    is 4 cancelled
    gpulot submit --name fit -- true
    gpulot wait fit
}

@test "a pruned failure counts in a shell that has queued nothing" {
    elsewhere 'gpulot submit -- false; gpulot submit -- true'
    eventually is 1 failed
    prune 1
    run -1 gpulot wait
}
