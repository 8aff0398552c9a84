#!/usr/bin/env bats
# Keeping a queue going for months: upgrades, hooks and pruning.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

@test "the program can be replaced under a running daemon and its jobs" {
    mkdir bin && cp -a "$BUILD"/{gpulot,lib} bin
    PATH=$PWD/bin:$PATH
    machine --gpus 1x8G
    holder first
    holder second
    gpulot submit -- true
    eventually test -e first.ready
    old=$(daemon_pid)
    rm -r bin/* && cp -a "$BUILD"/{gpulot,lib} bin
    touch first.end
    eventually test -e second.ready
    gpulot daemon stop
    gpulot daemon start
    [[ $(daemon_pid) != "$old" ]]
    touch second.end
    gpulot wait
    same "$(gpulot queue --all --json | jq -c 'map(.attempts)')" "[1,1,1]"
}

@test "a hook runs when a job has finished for good, and is told how" {
    machine --gpus 1x8G
    printf 'true\nfalse\n' >list
    gpulot submit --retries 1 --from list --on-end 'echo "$GPULOT_ENDED $GPULOT_ENDED_STATE $GPULOT_ENDED_NAME" >>ended'
    run -1 gpulot wait
    same "$(sort ended)" $'1 done true\n2 failed false'
}

@test "a batch's hook runs once when the last has finished, and again after a retry" {
    machine --gpus 2x8G
    gpulot submit --array 1-20 --on-batch-end 'echo "$GPULOT_ENDED $GPULOT_ENDED_STATE $(wc -l <ran)" >>ended' \
        -- sh -c 'echo >>ran; test -e mended -o $GPULOT_ARRAY_INDEX != 7'
    run -1 gpulot wait
    touch mended
    gpulot retry --failed
    gpulot wait
    same "$(cat ended)" $'1-20 failed 20\n1-20 done 21'
}

@test "hooks run for jobs that never started, and a name stays text in them" {
    machine --gpus 1x8G
    gpulot submit -- false
    run -1 gpulot wait
    run -0 --separate-stderr gpulot submit --after 1 --array 1-2 --name '$(touch oops)' \
        --on-end 'echo "$GPULOT_ENDED_NAME" >>ended' --on-batch-end 'echo batch >>ended' -- true
    same "$output" $'2\n3'
    run -1 gpulot wait
    same "$(sort ended)" $'$(touch oops)\n$(touch oops)\nbatch'
    test ! -e oops
}

@test "old jobs are forgotten with gpulot's logs of them, and their ids are not used again" {
    machine --gpus 4x8G
    printf '#!/bin/sh\necho kept\n' >job.sh
    gpulot submit job.sh
    gpulot submit --array 1-3 -- echo old
    gpulot submit --hold -- true
    gpulot submit --hold --array 1-1200 -- true >/dev/null
    gpulot cancel 6-1205
    gpulot wait 1-4
    log=$(of 2 .stdout) store=$(gpulot daemon status --json | jq -r .directory)/queue.db
    gpulot daemon stop
    sqlite3 "$store" 'UPDATE jobs SET ended_ms = ended_ms - (30 + (id != 4) * 2) * 86400000 + 3600000 WHERE ended_ms'
    GPULOT_KEEP_HISTORY=unlimited count_is cancelled 1200
    gpulot daemon stop
    eventually count_is cancelled 1
    same "$(gpulot queue --all --json | jq -c 'map(.id)')" "[4,5,1205]"
    eventually test ! -e "$log"
    same "$(gpulot logs 4) $(cat slurm-1.out)" "old kept"
    run -1 gpulot show 2
    same "$(gpulot submit -- true)" 1206
}

@test "an error in a limit names its file and line" {
    mkdir "$HOME/.config"
    printf '\nmax_gpus = 4, some\n' >"$HOME/.config/gpulot.conf"
    run -1 gpulot submit -- true
    contains "$output" "gpulot.conf:2: max_gpus: 'some' is not a number"
}

@test "a failure is not forgotten while its batch is unfinished" {
    machine --gpus 2x8G
    gpulot submit --array 1-2 --on-batch-end 'echo $GPULOT_ENDED_STATE >ended' -- \
        sh -c 'test $GPULOT_ARRAY_INDEX = 2 && gpu-client until end'
    run -1 gpulot wait 1
    store=$(gpulot daemon status --json | jq -r .directory)/queue.db
    gpulot daemon stop
    sqlite3 "$store" 'UPDATE jobs SET submitted_ms = 1, ended_ms = 2 * (id = 1)'
    same "$(states)" "failed running"
    touch end
    eventually grep failed ended
}
