#!/usr/bin/env bats
# The text and the environment of a command do not reach other users.
# shellcheck disable=SC2016,SC2154

load ../common
load ../queue
load ../users

setup() {
    sandbox
}

teardown() {
    touch end
    end_users
    end_everything
}

# Looks at the processes that work in this test's directory: its jobs and their keepers.
no_command_line_has() {
    local process lines=
    for process in /proc/[0-9]*; do
        if [[ $process/cwd -ef . ]]; then lines+=$(tr '\0' ' ' <"$process/cmdline") || true; fi
    done 2>/dev/null
    contains "$lines" gpu-client && lacks "$lines" "$1"
}

@test "a job is named after its program, and never after a variable" {
    machine --gpus 1x8G
    echo 'TOKEN=sesame sleep 0' | gpulot submit --hold --from -
    gpulot submit --hold -- TOKEN=sesame sleep 0
    gpulot submit --hold -- 'sleep --token sesame'
    same "$(gpulot queue --json | jq -r 'map(.name) | join(" ")')" "sleep sleep sleep"
}

@test "a line and a hook get their variables, and ps does not show them" {
    machine --gpus 1x8G
    secret=sesame$$
    echo "TOKEN=$secret sh -c 'env >line.env; gpu-client touch line.up until go'; exit 7" |
        gpulot submit --from - --on-end "TOKEN=$secret sh -c 'env >hook.env; gpu-client touch hook.up until end'"
    eventually test -e line.up
    no_command_line_has "$secret"
    touch go
    eventually test -e hook.up
    no_command_line_has "$secret"
    same "$(of 1 .exit_code)" 7
    same "$(cat line.env hook.env | grep -c "^TOKEN=$secret$")" 2
    lacks "$(cat line.env hook.env)" GPULOT_LINE
    contains "$(gpulot show 1)" "TOKEN=$secret"
}

@test "ps does not show the values of variables in the arguments of run" {
    machine --gpus 1x8G
    secret=sesame$$
    in_background gpulot run -- env "TOKEN=$secret" sh -c 'echo $TOKEN >got; gpu-client touch up until end'
    eventually test -e up
    same "$(cat got)" "$secret"
    no_command_line_has "$secret"
}

@test "under the system daemon, no command and no file shows another user a job's secrets" {
    lab --gpus 2x8G
    serve_all
    secret=sesame$$
    printf '%s\n' "TOKEN=$secret gpu-client touch up until end" "TOKEN='a $secret' false" \
        "TOKEN=a/$secret sleep 0" | IN_ENV=$secret as 61001 gpulot submit --gpu-mem 1G --from - --on-end "true $secret"
    as 61001 gpulot submit --gpus 0 -- "TOKEN=$secret" true
    as 61001 gpulot submit --hold -- echo "$secret"
    eventually test -e up
    eventually count_is failed 2
    contains "$(as 61001 gpulot queue --all --json)" "$secret"
    seen=$(
        for words in 'queue --all' 'queue --all --json' 'show 1-5' 'show --json 2' 'logs 2' 'top --once' \
            'gpus --json' metrics 'events --everyone' 'report --everyone'{,' --json',' --csv',' --html'}; do
            # shellcheck disable=SC2086
            as 61002 gpulot $words 2>&1 || true
        done
        as 61002 grep -rsaD skip "$secret" . "$GPULOT_SYSTEM_DIR" /var/tmp/gpulot-61001 || true
    )
    contains "$seen" gpu-client
    lacks "$seen" "$secret"
    no_command_line_has "$secret"
}

@test "under the system daemon, only the owner and root see a job's values, or can search by them" {
    lab --gpus 2x8G
    serve_all
    secret=sesame$$
    as 61001 gpulot submit --gpu-mem 1G --param "key=$secret,other" --param seed=0-1 -- false '{key}' '{seed}'
    eventually count_is failed 4
    for words in 'queue --all' 'queue --all --json' 'show 1' 'wait 1-2' events 'report 1-4'{,' --json',' --csv',' --html'}; do
        # shellcheck disable=SC2086
        {
            contains "$(as 61001 gpulot $words 2>&1)" "$secret"
            contains "$(gpulot $words 2>&1)" "$secret"
            lacks "$(as 61002 gpulot $words 2>&1)" "$secret"
        }
    done
    same "$(gpulot queue --json --where "key=$secret" | jq length)" 2
    run -1 as 61002 gpulot queue --where "key=$secret" 1-4
    same "$output" "gpulot: --where: no job has a parameter 'key'"
}
