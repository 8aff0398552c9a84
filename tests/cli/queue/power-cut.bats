#!/usr/bin/env bats
# Which jobs are pointed out after a power cut. tests/vm/power.bats has a real one.

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 1x8G
    export SABOTEUR_BOARD=$BATS_TEST_TMPDIR/board
    board clear
    export LD_PRELOAD=$BUILD/tests/bin/saboteur.so
}

teardown() {
    board clear
    end_everything
}

# The daemon must have gone. The store then says that it was last used in another boot.
pretend_reboot() {
    python3 -c 'import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as store: store.execute("UPDATE written_back SET boot = 1")' "$GPULOT_HOME"/*/*.db
}

pretend_power_cut() {
    kill_now "$(daemon_pid)"
    pretend_reboot
}

pass_days() {
    board shift wall $(($1 * 86400))
    board shift monotonic $(($1 * 86400))
}

NOTE='jobs 2-3 ended just before the machine went down'

@test "jobs that were done just before a power cut are pointed out until they are run again" {
    gpulot submit --wait -- true
    pass_days 1
    gpulot submit --wait --array 1-2 -- echo result
    run -1 gpulot submit --wait -- false
    pretend_power_cut
    run -0 gpulot queue
    contains "$output" "$NOTE"
    run -0 gpulot wait 1-3
    contains "$output" "$NOTE"
    run -0 gpulot wait 1
    lacks "$output" "went down"
    run -0 gpulot logs 2
    contains "$output" "its log and other files may be incomplete"
    same "$(states) $(of 1 .reason) $(of 4 .reason)" "done done done failed null null"

    run -0 gpulot retry --power-cut
    contains "$output" "queued again 2 jobs: 2-3"
    gpulot wait 2-3
    same "$(of 3 '[.attempts, .reason]')" "[2,null]"
    run -0 gpulot queue
    lacks "$output" "went down"
    run -0 gpulot retry --power-cut
    contains "$output" "nothing to retry"
}

@test "queue mentions a power cut for a week, and its jobs stay marked" {
    gpulot submit --wait --array 1-3 -- true
    pretend_power_cut
    pass_days 8
    run -0 gpulot queue
    lacks "$output" "went down"
    contains "$(of 3 .reason)" "the machine went down just after it ended"
}

@test "no job is pointed out after an orderly reboot, or when only the daemon is killed" {
    gpulot submit --wait -- true
    kill_now "$(daemon_pid)"
    same "$(of 1 .reason)" null
    gpulot daemon stop
    pretend_reboot
    same "$(of 1 .reason)" null
}
