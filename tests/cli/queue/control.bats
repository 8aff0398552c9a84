#!/usr/bin/env bats
# Jobs can be listed and cancelled, and their limits hold, while something else is wrong.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 1x8G
    mkdir "$HOME/.config"
    CONF=$HOME/.config/gpulot.conf
}

teardown() {
    rm -f "$CONF"
    end_everything
}

@test "a mistake in gpulot.conf stops new work, but not queue, show, logs and cancel" {
    local mistakes=('gpu_mem_defualt = 2G' 'cpus = many' 'use_gpus 0' 'device_dir = dev')
    local messages=("there is no setting 'gpu_mem_defualt'; did you mean gpu_mem_default?"
        "cpus: 'many'" "expected KEY = VALUE, but found 'use_gpus 0'" "device_dir: 'dev'")
    for n in 0 1 2 3; do
        rm -f "$CONF"
        id=$(gpulot submit -- sh -c "echo started; gpu-client touch ready$n until never")
        eventually test -e "ready$n"
        if ((n % 2)); then gpulot daemon stop; fi
        printf '# mine\n%s\n' "${mistakes[n]}" >"$CONF"
        for command in 'submit -- true' "retry $id" 'run -- true' pick; do
            # shellcheck disable=SC2086
            run ! gpulot $command
            contains "$output" "$CONF:2: ${messages[n]}"
        done
        run -0 gpulot queue
        contains "$output" "warning: $CONF:2: ${messages[n]}"
        is "$id" running
        same "$(gpulot logs "$id")" started
        gpulot cancel "$id"
        eventually is "$id" cancelled
    done
}

@test "a daemon that starts under a mistake starts and prunes nothing until it is corrected" {
    gpulot submit -- echo old
    gpulot wait
    gpulot submit --hold -- touch ran
    gpulot daemon stop
    printf 'keep_history = 1s\nkeep_histroy = 90d\n' >"$CONF"
    ended=$(date +%s)
    is_old() { (($(date +%s) > ended + 1)); }
    eventually is_old
    gpulot release 2
    contains "$(of 2 .reason)" "$CONF:2: there is no setting 'keep_histroy'"
    same "$(states) $(gpulot logs 1)" "done pending old"
    XDG_CONFIG_HOME=/nowhere run -1 gpulot submit -- true
    contains "$output" "$CONF:2"
    echo 'keep_history = 90d' >"$CONF"
    eventually test -e ran
    same "$(gpulot logs 1)" old
}
