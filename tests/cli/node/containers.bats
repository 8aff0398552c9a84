#!/usr/bin/env bats
# How a job's calls of Docker and Podman are caught, and how its guard lives and ends. The runtime
# here is bash under another name, which takes the command's name as that of a script. The real
# runtimes are in tests/vm/containers.bats.
# shellcheck disable=SC2016

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 2x8G
    export GPULOT_USE_GPUS=1
    mkdir runtimes
    cp "$BASH" runtimes/docker
    cp "$BASH" runtimes/podman
    PATH=$PWD/runtimes:$PATH
    echo 'echo "$*"' >run
    echo ':' >"./ps"
    ID=$(printf '%064d' 7)
}

teardown() {
    touch stop.end
    end_everything
}

# From here on the runtime lists one container, which stops once there is a stop.end.
has_slow_container() {
    echo "echo \"\$*\" >listed; echo a warning; echo $ID" >"./ps"
    echo 'echo "$*" >>stopping; until [[ -e stop.end ]]; do sleep 0.02; done' >stop
}

@test "a runtime is caught however the job starts it, and one that is missing is still missing" {
    local way uuid
    uuid=$(nvml-list | sed -n 2p | cut -d' ' -f2)
    for way in docker "env docker" "env -i $PWD/runtimes/docker" "sh -c 'docker \$*; :' sh" \
        "perl -e 'exec @ARGV' docker"; do
        run -0 eval gpulot run -- "$way" run --gpus all image
        contains "$output" "--gpus=device=$uuid "
    done
    run -0 gpulot run -- env GPULOT_NO_PRELOAD=1 docker run --gpus all image
    same "$output" "--gpus all image"
    run -0 gpulot run -- env PATH=/nowhere "$(command -v perl)" -e 'exec "docker" or print $!'
    same "$output" "No such file or directory"
    run -0 gpulot run -- env DOCKER_HOST=ssh://elsewhere docker run --gpus all image
    contains "$output" $'outside this job\'s GPUs, memory cap and time limit\n--gpus all image'
}

@test "Podman runs outside the fence, with the caller's streams and status, and the job stays inside" {
    echo 'cat; echo "$WORD"; head -c 4 "$GPULOT_DEVICE_DIR/nvidia0"; exit 3' >version
    cp version unshare
    run -0 gpulot run -- sh -c 'echo in | WORD=word podman version; echo " $?"'
    same "$output" $'in\nword\nGPU- 3'
    run -0 gpulot run -- sh -c 'podman version </dev/null >/dev/null; head -c 4 "$GPULOT_DEVICE_DIR/nvidia0"
        podman unshare </dev/null; echo "$CUDA_VISIBLE_DEVICES"'
    [[ $output == *1 ]] && skip "this kernel allows no fence"
    lacks "$output" GPU-
}

@test "the lot is held until the job's containers have stopped, even if the guard is killed" {
    has_slow_container
    gpulot submit --gpu-mem 2G -- docker run -d image
    eventually test -s stopping
    same "$(<stopping)" "-t 10 $ID"
    contains "$(<listed)" "--filter label=$(gpulot logs 1 | grep -o 'gpulot.job=[^ ]*')"
    kill_now "$(lslocks --noheadings --notruncate --output PID,PATH | awk -v dir="$BATS_TEST_TMPDIR" 'index($2, dir) && /notes$/ { print $1 }')"
    eventually lines_are stopping 2
    same "$(states) $(claimed)" "running 2048"
    touch stop.end
    gpulot wait
    same "$(claimed)" 0
}

@test "when the keeper is killed, the guard kills the containers and holds the lot until then" {
    has_slow_container
    gpulot submit --gpu-mem 2G -- sh -c 'docker run -d image; echo $$ >job; exec sleep 600'
    eventually test -s job
    kill_now "$(of 1 .keeper_pid)"
    eventually test -s stopping
    eventually gone "$(<job)"
    same "$(<stopping) $(states) $(claimed)" "-t 0 $ID running 2048"
    touch stop.end
    eventually is 1 lost
    same "$(claimed)" 0
}
