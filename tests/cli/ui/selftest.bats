#!/usr/bin/env bats
# tests/gpu/run, which is also `gpulot selftest`, on simulated cards.
# shellcheck disable=SC2016

load ../common

setup() {
    sandbox
    export GPULOT_BUILD=$BUILD
    USERS=$((EUID == 0 ? 2 : 1))
}

teardown() {
    leave_machine
    [[ ! ${MEETING:-} ]] || rm -rf "$MEETING"
}

# group NAME LINE...: writes ./NAME.sh, a group of checks.
group() {
    printf '%s\n' 'source "$(dirname "$0")/lib.sh"' "${@:2}" >"$1.sh"
}

# reported COUNT PATTERN
reported() {
    same "$(grep -cE -- "$2" log)" "$1" || { cat log && return 1; }
}

@test "all the checks pass, for each user, and the report says that the cards were simulated" {
    run -0 gpulot simulate --gpus 2x16G --shuffle -- "$ROOT/tests/gpu/run" --log log --budget 1500 --jobs 2
    contains "$(head -n 3 log)" "THE CARDS WERE SIMULATED"
    contains "$(tail -n 3 log)" "THE CARDS WERE SIMULATED"
    reported $((USERS * $(gpulot selftest --list | grep -c '^ '))) '^ok - '
    reported 1 '^(gpulot +[0-9.]+)$'
    reported 1 '^kernel +Linux '
    reported 1 '^driver +[0-9.]+, CUDA '
    reported 2 '^card [01] +Simulated 16 GiB, 16384 MiB, GPU-....\.\.\., free'
    reported 1 '^probe.source: the simulator$'
    reported 0 'GPU-[0-9a-f]{8}'
    # Only a framework, a real card or a fence that this kernel lacks may be missing.
    same "$(grep '# skip' log | grep -vE 'skip (torch|cupy|jax|numba|tensorflow) |needs a real card|does not work here')" ""
    same "$(ls)" log
}

@test "it goes on after a check that fails and one that hangs, and leaves no process" {
    group first 'hang() { setsid gpu-client alloc 100 hold & trap "" TERM; echo waiting; sleep 600; }' \
        'check "fails" sh -c "echo the reason; exit 124"' 'check --limit 2 "hangs" hang' 'check "later" true'
    group second 'check "finds the card empty" prints "" nvml-list processes'
    run -1 gpulot simulate --gpus 1x8G -- gpulot selftest --log log ./first.sh ./second.sh
    reported "$USERS" '^not ok - .* first: fails \('
    reported "$USERS" '^#   the reason$'
    reported "$USERS" '^not ok - .* first: hangs: timed out after 2 s$'
    reported "$USERS" '^#   waiting$'
    reported 1 "^$((2 * USERS)) passed, $((2 * USERS)) failed, 0 skipped, 0 not reached"
    # What is left of a group that has hung waits until the other groups have run.
    same "$(grep '^ok' log | cut -d ' ' -f 4 | uniq | xargs)" "second: first:"
}

@test "the budget ends a check early, and the rest are reported as not reached" {
    group slow 'check --limit 600 "sleeps" sleep 600' 'check "never starts" true'
    run -1 gpulot simulate --gpus 1x8G -- gpulot selftest --log=log --budget=4 ./slow.sh
    reported $((2 * USERS)) '^not reached - .*: the time budget ran out'
    reported 1 "^0 passed, 0 failed, 0 skipped, $((2 * USERS)) not reached"
}

@test "a driver that hangs from the start still gives a report" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS/nvml-hangs"
    run -1 gpulot selftest --log log --budget 3 lot
    reported 1 '^cards +no answer within the time limit$'
    reported "$USERS" '^not reached - .*NVML shows the lot'
}

@test "a signal ends the checks, and the report is finished" {
    machine --gpus 1x8G
    group slow 'check --limit 600 "holds" gpu-client alloc 100 hold' 'check "never starts" true'
    gpulot selftest --log log ./slow.sh >/dev/null 3>&- &
    local pid=$! status=0
    eventually sh -c 'nvml-list processes | grep .'
    kill "$pid"
    wait "$pid" || status=$?
    same "$status" 1
    reported $((2 * USERS)) '^not reached - .*: it was interrupted'
    same "$(nvml-list processes)" ""
}

@test "only checks that share the card run at once" {
    MEETING=$(mktemp -d /tmp/gpulot-test-XXXXXX)
    chmod 777 "$MEETING"
    # The first two pass only if each runs while the other does.
    group pair "meet() { gpu-client alloc 100 touch $MEETING/\$UID-\$1 until $MEETING/\$UID-\$2; }" \
        'check --shared "one" meet 1 2' 'check --shared "two" meet 2 1' \
        'check "alone" prints "" nvml-list processes'
    run -0 gpulot simulate --gpus 1x8G -- gpulot selftest --log log --jobs 4 ./pair.sh
    reported $((3 * USERS)) '^ok - '
}

@test "the report has no user name, host name, home path, full UUID or control character" {
    group leaky 'leak() {' 'echo "on $(uname -n): ann.lee@$(uname -n) $CARD"' \
        "echo '$HOME/data /home/ben/x planned'" 'printf "\033[31mann.lee\a%s\n" "$PWD"' 'return 1; }' \
        'check "prints" leak' 'check "skips" skip "not for ann.lee"'
    SUDO_USER=ann.lee run -1 gpulot simulate --gpus 1x8G -- gpulot selftest --log log ./leaky.sh
    reported "$USERS" '^#   on HOST: USER@HOST GPU-....\.\.\.$'
    reported "$USERS" '^#   ~/data ~/x planned$'
    reported "$USERS" '^#   USER\?WORK/'
    reported "$USERS" ' # skip not for USER$'
    same "$output" "$(cat log)"$'\nThe report is in log'
}

@test "the report keeps only the file's name of a path that is not the system's" {
    group leaky 'leak() {' "echo 'File \"/data/acme/env/site-packages/torch/x.py\", PATH=/opt/acme/bin:/usr/local/bin'" \
        "echo '$HOME/acme/run.py /dev/nvidia0 1/2'" 'return 1; }' 'check "prints" leak'
    run -1 gpulot simulate --gpus 1x8G -- gpulot selftest --log log ./leaky.sh
    reported "$USERS" '^#   File "/\.\.\./site-packages/torch/x.py", PATH=/\.\.\./bin:/usr/local/bin$'
    reported "$USERS" '^#   ~/\.\.\./run.py /dev/nvidia0 1/2$'
}

@test "it keeps off cards that are in use or drained, and leaves the caller's queue and drains alone" {
    machine --gpus 4x8G
    gpulot drain 0 --reason 'mine'
    GPULOT_USE_GPUS=1 gpulot submit --gpu-mem 1G -- gpu-client alloc 100 touch up until finished
    eventually test -e up
    CUDA_VISIBLE_DEVICES=2 gpu-client alloc 1000 touch busy until finished 3>&- &
    eventually test -e busy
    group rough 'rough() { gpulot submit -- true && gpulot wait && gpulot undrain --all && gpulot drain &&' \
        'gpulot cancel --all; gpulot daemon stop; }' 'check "uses its queue" rough'
    run -0 gpulot selftest --log log ./rough.sh
    reported 1 'used for the checks'
    reported 1 '^card 3 .*used for the checks'
    same "$(gpulot gpus --json | jq -r '.[].state' | xargs)" "drained shared free free"
    same "$(gpulot queue --all --json | jq -r '.[].state')" running

    gpulot drain 3
    run -1 gpulot selftest --log log probe
    reported "$USERS" '^not reached - .*: no card is idle$'
    touch finished
    gpulot wait
}

@test "root runs the checks as an ordinary user too, from a tree that only root can read" {
    ((EUID == 0)) || skip "only root can act as another user"
    mkdir -m 700 closed
    cp -a "$BUILD"/{gpulot,lib} closed
    chmod -R go= closed
    group who 'who_am_i() { gpulot run --gpu-mem 1G -- sh -c "gpu-client try 2000; id -u" | xargs | note; }' \
        'check "runs a job" who_am_i'
    umask 077
    run -0 closed/gpulot simulate --gpus 1x8G -- gpulot selftest --log log ./who.sh
    same "$(grep '^#' log | xargs)" "# refused $(id -u daemon) # refused 0"
}

@test "bad usage is refused before anything runs" {
    run -2 gpulot selftest nonsense
    contains "$output" "no group of checks called 'nonsense'"
    run -2 gpulot selftest --budget 8m
    contains "$output" "--budget: '8m' is not a whole number"
    run -2 "$ROOT/tests/gpu/run" --log
    contains "$output" "--log needs a value"
    run -1 gpulot selftest --log missing/log
    contains "$output" "cannot write the report to missing/log"
    run -1 gpulot simulate --gpus 1x8G -- gpulot run --gpu-mem 1G -- gpulot selftest
    contains "$output" "cannot run inside a gpulot job"
    same "$(ls)" ""
}
