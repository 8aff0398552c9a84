#!/usr/bin/env bats
# Drains, bad cards, and machines that are not a row of plain cards.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../users

setup() {
    sandbox
}

teardown() {
    end_users
    end_everything
}

# gpu INDEX FILTER: a jq filter applied to the GPU.
gpu() {
    gpulot gpus --all --json | jq -rc ".[$1] | $2"
}

gpu_states() {
    gpulot gpus --json | jq -r 'map(.state) | join(" ")'
}

gpu_states_are() {
    [[ $(gpu_states) == "$1" ]]
}

# used_gpus STATE: the GPUs that the jobs in that state had.
used_gpus() {
    gpulot queue --all --json | jq -c --arg state "$1" 'map(select(.state == $state).gpus[]) | unique'
}

waits_since() {
    [[ $(of "$1" .reason) == *"$2"* ]]
}

@test "a drained GPU keeps its jobs and gets no new one, from the queue or from run" {
    machine --gpus 2x8G --shuffle
    holder first --gpu-mem 1G
    eventually test -e first.ready
    gpulot drain 0 --reason 'new fan'
    same "$(gpu 0 '[.state, .reason, .free_mib, .jobs]')" '["drained","new fan",0,1]'
    contains "$(gpulot gpus)" "drained: new fan"
    gpulot submit --gpu-mem 1G --array 1-6 -- true
    gpulot wait 2-7
    same "$(used_gpus 'done')" "[1]"
    same "$(gpulot run --gpu-mem 1G -- printenv GPULOT_GPUS)" 1

    run -0 gpulot submit --name both --gpus 2 --gpu-mem 1G -- true
    contains "$output" "GPU 0 is drained: new fan"
    eventually waits_since both "GPU 0 is drained: new fan"
    run -75 gpulot run --no-wait --gpus 2 --gpu-mem 1G -- true
    contains "$output" "GPU 0 is drained: new fan"
    # What waits for the end of a drain holds no other card back.
    gpulot run --no-wait -- true
    gpulot daemon stop
    eventually waits_since both "GPU 0 is drained"
    is first running
    gpulot undrain "$(gpu 0 .uuid)"
    gpulot wait both
}

@test "on a drained machine nothing starts, but a running job may still divide its lot" {
    machine --gpus 2x8G
    gpulot submit --name outer -- sh -c 'gpu-client touch ready until go; gpulot run --no-wait -- true'
    eventually test -e ready
    gpulot drain 1
    gpulot drain --reason $'reboot \e[31mat noon'
    lacks "$(gpulot gpus)" $'\e'
    gpulot submit --name plain --gpus 0 -- true
    eventually waits_since plain "the machine is drained: reboot"
    in_background gpulot run -- touch ran 2>said
    eventually grep "the machine is drained" said
    touch go
    gpulot wait outer
    is plain pending
    run -1 gpulot undrain 0
    contains "$output" "stays drained with the machine"
    gpulot undrain
    gpulot wait plain
    eventually test -e ran
    eventually gpu_states_are "free drained"
    gpulot undrain --all
    same "$(gpu_states)" "free free"
}

@test "drain refuses what names no GPU, and then drains nothing" {
    machine --gpus 2x8G
    for bad in 2 first GPU- '' 0,x; do
        run -1 gpulot drain "$bad"
    done
    contains "$output" "'x' is not the index or UUID"
    run -2 gpulot drain --reason "$(printf 'x%.0s' {1..201})"
    run -2 gpulot undrain --all 1
    same "$(gpu_states)" "free free"
    gpulot drain ' 0, 1'
    same "$(gpu_states)" "drained drained"
}

@test "root's drain binds everyone, and a user's binds that user alone" {
    lab --gpus 3x8G
    (umask 077 && gpulot drain 0 --reason 'for the vendor')
    as 61001 gpulot drain 1
    same "$(as 61001 gpulot run -- printenv GPULOT_GPUS)" 2
    same "$(as 61002 gpulot run -- printenv GPULOT_GPUS)" 1
    same "$(gpu_states)" "drained free free"
    run -1 as 61001 gpulot undrain 0
    contains "$output" "only root"
    as 61002 gpulot submit --gpus 3 -- true
    contains "$(as 61002 gpulot show 1)" "for the vendor"
    gpulot undrain 0
    as 61002 gpulot wait
    chown 61001 "$GPULOT_SYSTEM_DIR/drains"
    as 61001 sh -c 'echo mine >"$GPULOT_SYSTEM_DIR/drains/machine"'
    as 61002 gpulot run --no-wait -- true
}

@test "a fatal Xid takes a card out until undrain, and a program's own Xid does not" {
    machine --gpus 3x8G
    holder first
    eventually test -e first.ready
    printf '13\n31\n43\n45\n94\n' >>"$GPULOT_SIM_FAULTS/xid-0"
    printf '13\n48\n31\n' >>"$GPULOT_SIM_FAULTS/xid-1"
    same "$(gpu_states)" "whole faulty free"
    contains "$(gpu 1 .reason)" "Xid 48"
    echo 79 >>"$GPULOT_SIM_FAULTS/xid-2"
    touch "$GPULOT_SIM_FAULTS/lost-2"
    same "$(gpu 2 .state)" lost
    rm "$GPULOT_SIM_FAULTS/lost-2"
    touch first.end
    gpulot submit --array 1-4 -- true
    gpulot wait
    same "$(used_gpus 'done')" "[0]"
    # This ends the sampler too, and the next is not told of the Xids again.
    gpulot daemon stop
    same "$(gpu_states)" "free faulty faulty"
    gpulot undrain 1
    same "$(gpu_states)" "free free faulty"
}

@test "a card that hangs NVML is left out, and the queue goes on with the others" {
    machine --gpus 3x8G
    gpulot submit --hold --array 1-6 -- gpu-client alloc 10
    uuid=$(gpu 1 .uuid)
    touch "$GPULOT_SIM_FAULTS/hangs-1"
    # Until the last sample has aged, the daemon would go by it.
    run timeout 0.5 gpulot gpus
    gpulot release 1-6
    gpulot wait
    same "$(gpu_states)" "free lost free"
    same "$(gpu 1 '[.uuid, .reason]')" "[\"$uuid\",\"the driver hangs when asked about it\"]"
    same "$(used_gpus 'done')" "[0,2]"
    rm "$GPULOT_SIM_FAULTS/hangs-1"
    gpulot undrain 1
    same "$(gpu_states)" "free free free"
}

@test "a card that hangs from the start does not hide those after it" {
    machine --gpus 2x8G
    touch "$GPULOT_SIM_FAULTS/hangs-0"
    same "$(gpulot run -- gpu-client reach)" "$(gpu 1 .uuid)"
    run -1 gpulot drain 0
    contains "$output" "its UUID is unknown"
}

@test "a card on which jobs fail at once does not eat the queue, even if the others' jobs are long" {
    machine --gpus 3x8G
    touch "$GPULOT_SIM_FAULTS/broken-1"
    gpulot submit --array 1-40 -- sh -c 'echo $GPULOT_ARRAY_INDEX >>ran; gpu-client alloc 10 until end' >/dev/null
    eventually gpu_states_are "whole failing whole"
    contains "$(gpu 1 .reason)" "failed gpulot's own test (cuCtxCreate_v2 fails with CUDA_ERROR_DEVICE_UNAVAILABLE)"
    gpulot daemon stop
    touch end
    run -1 gpulot wait
    count_is failed 3
    same "$(used_gpus failed)" "[1]"
    same "$(sort -n ran)" "$(seq 40)"
    gpulot undrain 1
    same "$(gpu_states)" "free free free"
}

@test "such a card is tested again when its time is up, at no cost in jobs, and comes back once it works" {
    machine --gpus 2x8G
    touch "$GPULOT_SIM_FAULTS/broken-0"
    gpulot submit --array 1-20 -- gpu-client alloc 10 until end >/dev/null
    eventually gpu_states_are "failing whole"
    find "$GPULOT_HOME" "$GPULOT_SYSTEM_DIR" -name '*.failing-*' -exec touch -d '1 minute ago' {} +
    eventually sh -c 'gpulot gpus | grep "out for 20m"'
    rm "$GPULOT_SIM_FAULTS/broken-0"
    gpulot daemon stop
    gpulot undrain 0
    eventually count_is running 2
    count_is failed 3
}

@test "jobs that fail everywhere drain no card, whatever else runs well" {
    machine --gpus 3x8G
    gpulot submit --array 1-3 -- true
    holder other
    gpulot submit --array 1-30 -- false >/dev/null
    gpulot submit --array 1-30 -- sh -c 'test $GPULOT_ARRAY_INDEX -le 6' >/dev/null
    eventually count_is failed 54
    eventually sh -c "gpulot gpus --json | jq -e 'map(.state) | sort == [\"free\", \"free\", \"whole\"]'"
}

@test "a card stays in service when a batch's bad jobs all land on it while the good ones run elsewhere" {
    machine --gpus 2x8G
    gpulot submit --array 1-20 -- sh -c 'test $GPULOT_ARRAY_INDEX = 1 && gpu-client until end' >/dev/null
    eventually count_is failed 19
    eventually gpu_states_are "whole free"
}

@test "the only card is found broken from jobs that are submitted one at a time, and queue, wait and report say so" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS/broken-0"
    for _ in 1 2 3 4 5; do gpulot submit -- gpu-client alloc 10; done
    in_background gpulot wait 4 2>said
    eventually gpu_states_are failing
    same "$(states)" "failed failed failed pending pending"
    eventually grep "GPU 0 is out of service: it failed" said
    contains "$(gpulot queue 2>&1 >/dev/null)" "GPU 0 is out of service: it failed"
    contains "$(gpulot report 2>&1)" "GPU 0 is out of service: it failed"
    rm "$GPULOT_SIM_FAULTS/broken-0"
    gpulot undrain 0
    run -0 gpulot wait 4-5
    lacks "$output" "out of service"
}

@test "queue mentions a card that is lost or drained, and a drained machine" {
    machine --gpus 3x8G
    gpulot drain 0 --reason 'new fan'
    touch "$GPULOT_SIM_FAULTS/lost-2"
    same "$(gpu_states)" "drained free lost"
    run -0 gpulot queue
    contains "$output" "GPU 0 is out of service: new fan"
    contains "$output" "GPU 2 is out of service: the driver has lost it"
    lacks "$output" "GPU 1"
    gpulot drain
    contains "$(gpulot queue 2>&1)" "the machine is out of service"
}

@test "the test of a card is not misled by the environment of the shell that started the daemon" {
    machine --gpus 2x8G
    CUDA_VISIBLE_DEVICES=0 gpulot submit --gpus 0 -- true
    GPULOT_USE_GPUS=1 gpulot submit --array 1-12 -- false >/dev/null
    eventually count_is failed 12
    eventually gpu_states_are "free free"
}

@test "a card that another program fills while it is tested stays in service" {
    machine --gpus 1x8G
    # With a slow driver the test takes long enough for a context that exists already to be first.
    touch "$GPULOT_SIM_FAULTS/slow"
    in_background gpu-client alloc 1 touch ready until fill alloc 7600 touch filled until end
    eventually test -e ready
    gpulot submit --gpu-mem 7G --array 1-4 -- sh -c 'test $GPULOT_ARRAY_INDEX != 3 || touch fill; false' >/dev/null
    eventually test -e filled
    eventually claimed_is 0
    touch end
    eventually count_is failed 4
    eventually gpu_states_are free
}

@test "a card in exclusive mode that another program takes while it is tested stays in service" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS"/{slow,exclusive-0}
    in_background gpu-client count touch ready until take alloc 1 touch taken until end
    eventually test -e ready
    gpulot submit --array 1-4 -- sh -c 'test $GPULOT_ARRAY_INDEX != 3 || gpu-client touch take until taken; false' >/dev/null
    eventually count_is failed 3
    eventually waits_since 4 "other processes"
    touch end
    eventually count_is failed 4
    eventually gpu_states_are free
}

@test "under the system daemon, one user's failures take a card from that user alone" {
    lab --gpus 2x8G
    serve_all
    touch "$GPULOT_SIM_FAULTS/broken-0"
    as 61001 gpulot submit --array 1-9 -- gpu-client alloc 10 until end
    eventually as 61001 sh -c 'gpulot gpus | grep failing'
    as 61002 gpulot submit --name theirs -- true
    as 61002 gpulot wait theirs
    same "$(gpu_states)" "free whole"
    same "$(gpu 0 .failing_for)" "[61001]"
    contains "$(gpulot gpus)" "jobs of 61001 fail on it"
    as 61002 gpulot undrain 0
    contains "$(as 61001 gpulot gpus)" failing
    rm "$GPULOT_SIM_FAULTS/broken-0"
    as 61001 gpulot undrain 0
    eventually gpu_states_are "whole whole"
    same "$(gpu 0 '.claims[0].uid')" 61001
    touch end
    run -1 as 61001 gpulot wait
    contains "$output" "3 failed"
}

@test "the system daemon heeds root's drains, and tells all users of an Xid" {
    lab --gpus 3x8G
    serve_all
    gpulot drain 0
    as 61001 gpulot drain 1
    as 61001 gpulot submit --gpu-mem 1G -- gpu-client touch ready until end
    eventually test -e ready
    same "$(as 61001 gpulot show --json 1 | jq -c .gpus)" "[1]"
    echo 79 >>"$GPULOT_SIM_FAULTS/xid-2"
    eventually as 61002 sh -c 'gpulot gpus | grep "faulty.*Xid 79"'
    run -75 as 61002 gpulot run --no-wait -- true
}

@test "MIG instances are handed out in place of their card, and each is capped" {
    machine --gpus 1x8G,1x24G/3
    same "$(gpulot gpus --json | jq -c 'map([.index, .mig_of, .total_mib])')" \
        "[[0,null,8192],[2,1,8192],[3,1,8192],[4,1,8192]]"
    same "$(gpu 1 .state)" partitioned
    gpulot submit --gpu-type 2g.8gb --array 1-4 -- sh -c 'gpu-client instance alloc 100 until end >>reached'
    eventually lines_are reached 3
    same "$(states)" "running running running pending"
    same "$(sort reached)" "$(gpulot gpus --json | jq -r '.[1:][].uuid' | sort)"
    same "$(gpulot run --no-wait -- gpu-client reach)" "$(gpu 0 .uuid)"
    touch end
    gpulot wait
    export CUDA_VISIBLE_DEVICES
    CUDA_VISIBLE_DEVICES=$(gpu 3 .uuid)
    same "$(gpulot run --gpu-mem 2G -- gpu-client instance try 1500 try 1500 2>/dev/null | xargs)" \
        "$CUDA_VISIBLE_DEVICES ok refused"
    run -137 gpulot run --gpu-mem 2G -- env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 4000 hold
    same "$(gpulot run -- gpulot run --gpu-mem 1G -- gpu-client instance)" "$CUDA_VISIBLE_DEVICES"
}

@test "a job on a MIG instance reaches no other, in any fence" {
    machine --gpus 2x24G/3
    own=$(gpu 6 .uuid) other=$(gpu 5 .uuid)
    export GPULOT_USE_GPUS=6
    same "$(gpulot run --fence environment -- env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client instance)" "$own"
    same "$(gpulot run --fence environment -- env CUDA_VISIBLE_DEVICES="$other" gpu-client instance 2>/dev/null)" "$own"
    tried=0
    for fence in namespace landlock; do
        gpulot run --fence $fence -- true || continue
        tried=1
        bare=(gpulot run --fence "$fence" -- env -i GPULOT_NO_PRELOAD=1 "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" "PATH=$PATH")
        same "$("${bare[@]}" gpu-client instance)" "$own"
        same "$("${bare[@]}" CUDA_VISIBLE_DEVICES="$other" gpu-client count)" 0
    done
    ((tried)) || skip "no kernel fence works here"
}

@test "several GPUs are never MIG instances, and what befalls a card befalls its instances" {
    machine --gpus 2x16G/2,2x8G
    same "$(gpulot run --gpus 2 -- printenv GPULOT_GPUS)" 2,3
    run -1 gpulot submit --gpus 3 -- true
    GPULOT_USE_GPUS=0 run -1 gpulot submit --gpus 2 -- true
    contains "$output" "only one MIG instance"
    gpulot drain 7
    touch "$GPULOT_SIM_FAULTS/lost-0"
    same "$(gpu_states)" "free free lost lost free drained"
    echo 48 >>"$GPULOT_SIM_FAULTS/xid-1"
    rm "$GPULOT_SIM_FAULTS/lost-0"
    same "$(gpu 4 .state) $(gpu 6 .state)" "free faulty"
    gpulot undrain 1
    same "$(gpu_states)" "free free free free free free"
}

@test "users who start at once never get the same MIG instance" {
    lab --gpus 1x32G/4
    install -m 666 /dev/null reached
    for n in {1..12}; do
        in_background as $((61001 + n % 3)) gpulot run -- sh -c \
            'mkdir "on-$GPULOT_GPUS" && gpu-client instance until end >>reached && rmdir "on-$GPULOT_GPUS"'
    done
    eventually lines_are reached 4
    same "$(sort -u reached | wc -l)" 4
    touch end
    for pid in "${BACKGROUND[@]}"; do wait "$pid"; done
}

@test "a card in exclusive mode has one job at a time, however small" {
    machine --gpus 2x8G
    touch "$GPULOT_SIM_FAULTS/exclusive-0"
    gpulot submit --gpu-mem 1G --array 1-10 -- sh -c 'gpu-client alloc 10 say up until end >>up'
    eventually lines_are up 8
    same "$(gpulot gpus --json | jq -c 'map([.jobs, .exclusive])')" "[[1,true],[7,false]]"
    run -75 gpulot run --no-wait --gpu-mem 1G -- true
    run -1 gpu-client alloc 1
    contains "$output" CUDA_ERROR_DEVICE_UNAVAILABLE
    touch end
    gpulot wait
    same "$(GPULOT_USE_GPUS=0 gpulot run --gpu-mem 1G -- gpu-client try 2000 2>/dev/null)" refused
}

@test "a card in exclusive mode that another process has gets no job" {
    machine --gpus 1x8G
    touch "$GPULOT_SIM_FAULTS/exclusive-0"
    in_background gpu-client alloc 1 touch ready until end
    eventually test -e ready
    run -75 gpulot run --no-wait -- true
    gpulot submit --gpu-mem 1G -- gpu-client alloc 1
    eventually waits_since 1 "other processes"
    touch end
    gpulot wait
}

@test "with unified memory, lots and --mem come out of one supply" {
    machine --gpus 1x16G --unified --mem 12G
    same "$(gpu 0 '[.total_mib, .unified]')" "[12288,true]"
    run -1 gpulot submit --gpu-mem 8G --mem 8G -- true
    contains "$output" "host memory"
    gpulot submit --gpu-mem 3G --mem 2G --array 1-3 -- sh -c 'gpu-client alloc 1000 try 3000 until end >>tried'
    eventually lines_are tried 2
    same "$(xargs <tried)" "refused refused"
    same "$(states)" "running running pending"
    contains "$(of 3 .reason)" "5 GiB of host memory"
    same "$(gpu 0 '[.used_mib, .foreign_mib, .free_mib]')" "[2400,0,2048]"
    run -75 gpulot run --no-wait --gpus 0 --mem 3G -- true
    touch end
    gpulot wait
    gpulot run -- gpu-client alloc 10000
}

@test "on WSL, jobs are kept apart by their environment, and capped by their own count" {
    machine --gpus 2x8G --wsl
    gpulot submit --gpu-mem 3G --array 1-5 -- \
        sh -c 'CUDA_VISIBLE_DEVICES=0 gpu-client alloc 2000 try 2000 reach until end >>said'
    eventually lines_are said 8
    same "$(sort said | uniq -c | xargs)" "$({ gpu 0 .uuid && gpu 1 .uuid; } | sort | sed 's/^/2 /' | xargs) 4 refused"
    same "$(claimed)" "6144 6144"
    eventually gpulot run --no-wait --gpu-mem 1G -- true
    touch end
    gpulot wait
    contains "$(gpulot show 1)" "WSL"
    same "$(GPULOT_USE_GPUS=1 gpulot run -- env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client uuids)" "$(gpu 1 .uuid)"
    same "$(gpulot run --gpus 0 -- env -u CUDA_VISIBLE_DEVICES gpu-client count)" 0
    run -125 gpulot run --fence landlock -- true
    contains "$output" "only --fence environment"
}

@test "in a container where NVML names no process of ours, jobs are capped, packed and never killed on a guess" {
    machine --gpus 1x8G
    for fault in host-pids no-processes; do
        touch "$GPULOT_SIM_FAULTS/$fault"
        gpulot submit --gpu-mem 2G --array 1-2 -- sh -c "gpu-client alloc 1500 try 1500 until $fault.end >>$fault"
        eventually lines_are "$fault" 2
        same "$(xargs <"$fault")" "refused refused"
        eventually gpulot run --no-wait --gpu-mem 3G -- true
        in_background gpu-client alloc 3000 touch "$fault.ready" until "$fault.end"
        eventually test -e "$fault.ready"
        run -75 gpulot run --no-wait --gpu-mem 3G -- true
        touch "$fault.end"
        gpulot wait
        wait $!
    done
}

@test "gpus shows whose claims are on each card" {
    lab --gpus 2x8G
    GPULOT_USE_GPUS=0 as 61001 gpulot submit --gpu-mem 1G --array 1-2 -- sh -c 'gpu-client touch up-$GPULOT_ARRAY_INDEX hold'
    GPULOT_USE_GPUS=0 as 61003 gpulot submit --gpu-mem 3G -- gpu-client touch up-3 hold
    in_background gpulot run -- gpu-client touch up-4 hold
    eventually test -e up-1 -a -e up-2 -a -e up-3 -a -e up-4
    same "$(as 61002 gpulot gpus --json | jq -c 'map(.claims | map([.user, .uid, .mib, .whole]))')" \
        '[[["61001",61001,1024,false],["61001",61001,1024,false],["61003",61003,3072,false]],[["root",0,7936,true]]]'
    same "$(gpu 1 '.claims[0].pid')" $!
    same "$(as 61002 gpulot gpus | grep '^ ' | xargs)" "61001 2 GiB 2 61003 3 GiB 1 root 7.75 GiB 1"
}

@test "one user's 5,000 small jobs do not starve another's, with a daemon each" {
    lab --gpus 2x8G
    as 61001 gpulot submit --gpu-mem 1G --array 1-5000 -- sh -c 'echo >>started; sleep 0.$((2 + GPULOT_ARRAY_INDEX % 3))' >/dev/null
    eventually test -s started
    for request in '--gpu-mem 1G' '--gpu-mem 6G' '--gpus 1' '--gpus 2'; do
        # shellcheck disable=SC2086
        as 61002 gpulot submit $request -- true
        as 61002 timeout 30 gpulot wait
    done
    # They are still at it, so the other did not just wait for their end.
    before=$(wc -l <started)
    ((before < 2500))
    eventually sh -c "test \$(wc -l <started) -gt $((before + 14))"
}
