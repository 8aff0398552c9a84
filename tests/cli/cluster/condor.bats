#!/usr/bin/env bats
# gpulot's commands for HTCondor, as far as they go without it. tests/cluster/condor.bats has the pool.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

uuid() {
    env -u _CONDOR_MACHINE_AD gpulot gpus --json | jq -r ".[] | select(.index == $1).uuid"
}

# slot NAME MIB: the scratch directory of a share of card 1.
slot() {
    mkdir "$1"
    printf '%s\n' "Name = \"$1@node\"" 'DynamicSlot = true' "GpulotCards = \"$(uuid 0),$(uuid 1)\"" \
        "GpulotDeviceDir = \"$GPULOT_DEVICE_DIR\"" "GpulotReports = \"$PWD/reports\"" \
        'GPUs = 0' "GpuMemory = $2" 'GpuMem0 = 0' "GpuMem1 = $2" >"$1/.machine.ad"
    export _CONDOR_MACHINE_AD=$PWD/$1/.machine.ad
}

@test "discover lists each card, as often as asked" {
    machine --gpus 1x8G,1x16G --display-card
    a=$(uuid 1 | cut -c 1-12) b=$(uuid 2 | cut -c 1-12)
    run -0 gpulot condor discover
    same "${lines[0]}" "DetectedGPUs=\"$a, $b\""
    contains "${lines[2]}" "${b/-/_}=[ id=\"$b\"; Capability=8.0;"
    contains "${lines[2]}" "GlobalMemoryMb=16128; ]"
    run -0 gpulot condor discover --repeat 2
    same "${lines[0]}" "DetectedGPUs=\"$a, $b, $a, $b\""
    run -0 gpulot condor discover --divide 2 --packed
    same "${lines[0]}" "DetectedGPUs=\"$a, $a, $b, $b\""
    contains "${lines[2]}" "GlobalMemoryMb=8064; ]"
    run -2 gpulot condor discover --repeat 0
    run -1 --separate-stderr gpulot condor discover --only GPU-none
    same "$output" DetectedGPUs=0
}

@test "config covers the machine whatever the caller's CUDA_VISIBLE_DEVICES, and refuses what it cannot write" {
    machine --gpus 2x8G
    CUDA_VISIBLE_DEVICES=0 run -0 gpulot condor config
    contains "$output" "7936 - (MY.TotalSlotGpulotCounter1 - MY.GpulotCounter1)"
    run -2 gpulot condor config --whole-only 0,2
    contains "$output" "'2' is not the index"
    run -2 gpulot condor config --site-wrapper /nonexistent
    cp /bin/true '$(odd) name'
    run -1 gpulot condor config --site-wrapper "$PWD/\$(odd) name"
    contains "$output" "cannot name"
}

@test "the wrapper does not run a job whose slot it cannot make out" {
    machine --gpus 2x8G
    run -125 gpulot condor wrap -- touch ran
    contains "$output" _CONDOR_MACHINE_AD
    slot slot1_1 2000
    sed -i 's/^GpuMem1.*/GpuMem1 = lots/' "$_CONDOR_MACHINE_AD"
    run -125 gpulot condor wrap -- touch ran
    contains "$output" "GpuMem1 is lots"
    slot slot1_2 2000
    sed -i "s/$(uuid 1)/GPU-gone/" "$_CONDOR_MACHINE_AD"
    run -125 gpulot condor wrap -- touch ran
    contains "$output" "GPU-gone is not on this machine"
    truncate --size 1G "$_CONDOR_MACHINE_AD"
    run -125 gpulot condor wrap -- touch ran
    [[ ! -e ran ]]
}

@test "variables that a job brings from its submitter do not undo the fence or the cap" {
    machine --gpus 2x8G
    second=$(uuid 1)
    slot slot1_1 2000
    GPULOT_GPU_MEM_DEFAULT=7G GPULOT_USE_GPUS=0 GPULOT_LOT=/gone GPULOT_RECORD=/gone CUDA_VISIBLE_DEVICES=10000 \
        run -0 --separate-stderr "$BUILD/lib/gpulot/gpulot-condor-wrap" gpu-client uuids total
    same "$(xargs <<<"$output")" "$second 2000"
    sed -i 's/^GPUs.*/GPUs = 1/; s/^GpuMem1.*/GpuMem1 = 7936/' "$_CONDOR_MACHINE_AD"
    GPULOT_GPU_MEM_DEFAULT=1G run -0 --separate-stderr gpulot condor wrap -- gpu-client total
    same "$output" 7936
}

@test "the wrapper says when only the environment is the fence, and when others use the card" {
    machine --gpus 2x8G
    in_background gpu-client device 1 alloc 7000 touch taken hold
    eventually test -e taken
    slot slot1_1 2000
    run -0 gpulot condor wrap -- true sudo
    contains "$output" "other programs use 7.03 GiB of GPU 1"
    ((EUID == 0)) || contains "$output" "only the environment kept this job off other GPUs"
}

@test "the monitor reports living wrappers alone, under the pid that holds the report" {
    machine --gpus 2x8G
    slot slot1_1 2000
    in_background gpulot condor monitor reports >told
    eventually test -k reports
    printf 'Name = "slot1_2"\nGpulotHoldReason = "x"\nGpulotHoldSubCode = 1\nGPUsMemoryUsage = 7\n' |
        tee reports/gpulot-report-dead >reports/other
    touch -d '1 hour ago' reports/*
    mkfifo reports/gpulot-report-pipe
    in_background gpulot condor wrap -- sh -c 'echo $PPID >wrapper; exec gpu-client alloc 1000 hold'
    eventually grep -q 'GPUsMemoryUsage = 1200' told
    run -0 gpulot condor monitor --once reports
    same "${lines[0]}" "SlotMergeConstraint = TARGET.JobPid =?= $(cat wrapper)"
    same "${lines[-1]}" "- for_slot1_1"
    lacks "$(cat told)" slot1_2
    [[ ! -e reports/gpulot-report-dead && -e reports/other ]]
}

@test "a wrapper asks the startd for an update, and stays until the starter has its last peak" {
    machine --gpus 2x8G
    slot scratch 2000
    mkdir htcondor
    in_background gpulot condor monitor reports >told
    eventually test -k reports
    in_background sh -c 'gpulot condor wrap -- gpu-client alloc 1000; cp htcondor/.update.ad at-exit'
    echo 'GPUsMemoryUsage = 0' >htcondor/.update.ad
    # The first request may come too early for the startd.
    eventually awk '$0 == "- for_scratch update:true" { n++ } END { exit n < 8 }' told
    peak=$(grep '^GPUsMemoryUsage = 12..$' told | tail -n 1)
    echo "$peak" >htcondor/.update.ad
    eventually test -s at-exit
    contains "$(cat at-exit)" "GPUsMemoryUsage = 12"
}
