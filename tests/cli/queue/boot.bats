#!/usr/bin/env bats
# gpulot daemon enable and disable. In tests/vm/power.bats a real systemd starts the unit.
# shellcheck disable=SC2016

load ../common

setup() {
    sandbox
    unshare --map-root-user --mount true || skip "this needs user namespaces"
    program systemctl true
    program loginctl 'echo "$*" >>asked; [ "$1" = show-user ] || [ ! "$DENIAL" ] || { echo "$DENIAL" >&2; false; }'
    UNITS=$HOME/.config/systemd/user
}

# with_run DIRECTORY COMMAND...: runs it where /run has only that directory.
with_run() {
    unshare --map-root-user --mount sh -ec 'mount -t tmpfs none /run; mkdir -p "/run/$0"; exec "$@"' "$@"
}

daemon() { with_run systemd/seats gpulot daemon "$@"; }

@test "enable installs a unit for each queue and turns on lingering, and disable removes that unit" {
    run -0 daemon enable
    contains "$(cat asked)" "--no-ask-password enable-linger root"
    GPULOT_HOME=$PWD/'50% "odd"' SECRET=hidden daemon enable
    run -0 daemon enable
    same "$(cat "$UNITS"/default.target.wants/* | grep -cx "ExecStart=\"$(realpath "$BUILD/gpulot")\" daemon start")" 2
    daemon disable
    run -0 cat "$UNITS"/default.target.wants/*
    contains "$output" "Environment=\"GPULOT_HOME=$PWD/50%% \\x22odd\\x22\""
    lacks "$output" "$GPULOT_HOME"
    lacks "$output" hidden
    run -0 daemon disable
    contains "$output" "was not set to start at boot"
}

@test "where lingering is denied, enable says whom to ask, and leaves the unit" {
    DENIAL="Access denied" run -1 daemon enable
    contains "$output" "(Access denied); ask this machine's administrator to run \`loginctl enable-linger root\`"
    cat "$UNITS"/default.target.wants/*
}

@test "enable installs nothing without systemd, inside a job, or under the system daemon" {
    run -1 with_run other gpulot daemon enable
    contains "$output" "@reboot gpulot daemon start"
    GPULOT_RECORD=/nonexistent run -1 daemon enable
    contains "$output" "run this from a login"
    touch socket
    GPULOT_HOME='' GPULOT_SYSTEM_DIR=$PWD run -1 with_run systemd/seats \
        sh -ec 'mount -t tmpfs none /var/tmp; exec gpulot daemon enable'
    contains "$output" "systemctl enable gpulot"
    [[ ! -e $UNITS ]]
}
