#!/usr/bin/env bats
# A damaged store is reported and kept, with a way out, and never replaced in silence.
# shellcheck disable=SC2154

load ../common
load ../queue

# Two held jobs, of which the second is only in the write-ahead log of a daemon that is running.
setup() {
    sandbox
    machine --gpus 1x8G
    gpulot submit --hold -- true
    gpulot daemon stop
    gpulot submit --hold -- true
    STATE=$(gpulot daemon status --json | jq -r .directory)
    STORE=$STATE/queue.db
}

teardown() {
    end_everything
}

# overwrite FILE OFFSET BYTES
overwrite() {
    yes garbage | head -c "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# is_refused WORDS: by every command, and its files stay as they are.
is_refused() {
    local before
    before=$(find "$STORE"* -size +0 -exec cksum {} +)
    run -1 gpulot queue
    contains "$output" "$STORE"
    contains "$output" "$1"
    run -1 --separate-stderr gpulot submit -- true
    same "$output" ""
    contains "$stderr" "$1"
    same "$(find "$STORE"* -size +0 -exec cksum {} +)" "$before"
}

# obey PATTERN: runs the command that the pattern's group finds in the last refusal.
obey() {
    [[ $stderr =~ $1 ]]
    eval "${BASH_REMATCH[1]}"
}

starts_afresh() {
    obey 'begin an empty queue: (.*)'
    same "$(gpulot submit --hold -- true)" 1001 # the ids of the lost queue are not used again
}

@test "a store of garbage" {
    gpulot daemon stop
    overwrite "$STORE" 0 8192
    is_refused "is damaged: file is not a database"
    starts_afresh
    grep -q garbage "$STATE.damaged/queue.db"
}

@test "a store that was cut short" {
    gpulot daemon stop
    truncate -s 10000 "$STORE"
    is_refused "is damaged"
    starts_afresh
}

@test "a store of no length, or of one byte" {
    gpulot daemon stop
    for size in 1 0; do
        truncate -s "$size" "$STORE"
        is_refused "is damaged: it is empty"
    done
    starts_afresh
}

@test "an emptied store does not cost its write-ahead log" {
    kill_now "$(daemon_pid)"
    rm "$STORE-count"
    truncate -s 0 "$STORE"
    is_refused "is damaged: it is empty"
}

@test "a corrupt page, whether the daemon comes to it by itself or when it is asked" {
    gpulot daemon stop
    cp -a "$STORE" good
    for table in jobs_unfinished receipts jobs; do
        cp -a good "$STORE"
        page=$(sqlite3 "$STORE" "SELECT rootpage FROM sqlite_master WHERE name = '$table'")
        overwrite "$STORE" $(((page - 1) * 4096)) 4096
        is_refused "is damaged: database disk image is malformed"
    done
    cp -a good "$STORE"
    same "$(states)" "held held"
}

@test "somebody else's database" {
    gpulot daemon stop
    rm "$STORE"*
    sqlite3 "$STORE" 'PRAGMA journal_mode = WAL; CREATE TABLE recipes (name)'
    is_refused "it is some other database"
}

@test "a damaged write-ahead log, and going on without what it held" {
    kill_now "$(daemon_pid)"
    overwrite "$STORE-wal" 100 64
    is_refused "it has lost the last 1 of its"
    obey 'run some again: (rm [^)]*)'
    same "$(states)" held
}

@test "a write-ahead log that is gone" {
    kill_now "$(daemon_pid)"
    rm "$STORE-wal"
    is_refused "it has lost the last"
    starts_afresh
}

@test "a log that only ends in a torn write is not damaged" {
    kill_now "$(daemon_pid)"
    yes garbage | head -c 3000 >>"$STORE-wal"
    same "$(states)" "held held"
}

@test "a store that is missing" {
    gpulot daemon stop
    rm "$STORE"
    is_refused "is damaged: it is missing"
    starts_afresh
}

@test "a store that is removed under its daemon is saved, and can be put back" {
    daemon=$(daemon_pid)
    rm "$STORE"
    eventually gone "$daemon"
    is_refused "was removed, and its daemon saved a copy"
    obey 'To go on with it: (.*)\. To begin'
    same "$(states)" "held held"
}

@test "no job is accepted into a store that has been removed" {
    rm "$STORE" "$STORE-wal" "$STORE-count"
    run -1 --separate-stderr gpulot submit --hold -- true
    contains "$stderr" "was removed"
    starts_afresh
    gpulot daemon stop
    same "$(states)" held
}

@test "a store from a later version" {
    gpulot daemon stop
    same "$(sqlite3 "$STORE" 'PRAGMA user_version; PRAGMA user_version = 99')" 2
    is_refused "has format 99, from a later gpulot"
    sqlite3 "$STORE" 'PRAGMA user_version = 2'
    same "$(states)" "held held"
}
