#!/usr/bin/env bats
# Files that vanish under a busy queue: those in /var/tmp, and gpulot's own installation.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 1x8G
}

teardown() {
    PATH=$BUILD:$PATH
    end_everything
    [[ ! ${LOCAL:-} ]] || rm -rf "$LOCAL"
}

# Starts job 1 in a queue whose local directory, LOCAL, is in /var/tmp. It runs until there is `end`.
start_job() {
    unset GPULOT_HOME
    gpulot submit --gpu-mem 1G -- sh -c 'echo begun; echo "${GPULOT_RECORD%/jobs/*}" >new
        mv new local; gpu-client until end; gpu-client alloc 100'
    eventually test -e local
    LOCAL=$(cat local)
    has_keeper() { of 1 .keeper_pid | grep '^[1-9]'; }
    eventually has_keeper
    KEEPER=$(of 1 .keeper_pid)
}

job_is_done_and_leaves_no_copy() {
    gpulot wait 1
    same "$(of 1 '[.state, .exit_code]')" '["done",0]'
    has_no_copy() { [[ ! $(find "$HOME" -name 'ended-*') ]]; }
    eventually has_no_copy
}

@test "a job whose files a cleaner removes is done, and the next one starts" {
    start_job
    gpulot submit -- touch second
    find "$LOCAL" -type f -delete
    touch end
    eventually test -e second
    job_is_done_and_leaves_no_copy
}

@test "the log of such a job can be read while it runs" {
    start_job
    find "$LOCAL" -type f -delete
    same "$(gpulot logs 1)" begun
    gpulot cancel 1
    eventually is 1 cancelled
}

@test "a job is done though its whole directory is removed while there is no daemon" {
    start_job
    gpulot daemon stop
    eventually rm -r "$LOCAL" # the sampler may be making its file again
    touch end
    eventually gone "$KEEPER"
    job_is_done_and_leaves_no_copy
}

@test "a job is done though the cleaner comes between its end and the next daemon" {
    start_job
    gpulot daemon stop
    touch end
    eventually gone "$KEEPER"
    find "$LOCAL" -type f -delete
    job_is_done_and_leaves_no_copy
}

@test "a job is done though the cleaner comes after its end, and the daemon dies before storing it" {
    start_job
    local daemon
    daemon=$(daemon_pid)
    kill -STOP "$daemon"
    touch end
    eventually flock --nonblock --shared "$(find "$LOCAL/jobs" -type f ! -name '*.*')" true
    find "$LOCAL" -type f -delete
    kill_now "$daemon"
    eventually gone "$KEEPER"
    job_is_done_and_leaves_no_copy
}

# waits_without REASON FILE...: removes these parts of an installation while jobs wait.
waits_without() {
    mkdir prefix
    cp -a "$BUILD"/{gpulot,lib} prefix
    prefix/gpulot daemon start
    holder first
    gpulot submit --array 1-3 -- true
    eventually test -e first.ready
    rm -r "${@:2}"
    touch first.end
    reason_has() { [[ $(of 2 .reason) == *"$1"* ]]; }
    eventually reason_has "$1"
    same "$(states)" "done pending pending pending"
    cp -a "$BUILD"/lib new-lib && mv new-lib prefix/lib
    [[ -e prefix/gpulot ]] || { cp "$BUILD"/gpulot prefix/new && mv prefix/{new,gpulot}; }
    gpulot wait
    same "$(of 2 .attempts)" 1
}

@test "jobs wait while gpulot is not installed, and run once it is back" {
    waits_without "is no longer installed" prefix/gpulot prefix/lib
}

@test "jobs wait while its libraries are missing" {
    waits_without "install gpulot again" prefix/lib
}
