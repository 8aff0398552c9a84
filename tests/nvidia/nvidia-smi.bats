#!/usr/bin/env bats
# NVIDIA's own nvidia-smi, version 535, on the simulated NVML: it sees a job's lot, and the
# simulator's nvidia-smi prints what it prints.
# shellcheck disable=SC2016

load common

setup() {
    nvidia_sandbox
    REAL_SMI=$NVIDIA/535/bin/nvidia-smi
}

teardown() {
    end_everything
}

# transcript PROGRAM ARGUMENT...: its output and status, but for the time and its own version.
transcript() {
    local status=0
    "$@" >printed 2>&1 || status=$?
    sed -E '1s/^... ... .. ..:..:.. ..../DATE/; s|^20../../.. ..:..:..\....|TIME|; s/(NVIDIA-SMI) [0-9. ]{22}/\1/' printed
    echo "exit $status"
}

# both_print_the_same ARGUMENT...
both_print_the_same() {
    transcript "$REAL_SMI" "$@" >real
    transcript nvidia-smi "$@" >simulated
    diff -u real simulated || { echo "for: nvidia-smi $*" && return 1; }
}

# every_field QUERY: each name and alias that the simulator's nvidia-smi knows.
every_field() {
    nvidia-smi "--help-query-$1" | grep -o '"[^"]*"' | tr -d '"' | paste -sd,
}

every_report_is_the_same() {
    local query format
    both_print_the_same
    both_print_the_same -L
    for query in gpu compute-apps; do
        for format in csv csv,noheader csv,nounits nounits,noheader,csv; do
            both_print_the_same "--query-$query=$(every_field "$query")" "--format=$format"
        done
    done
}

# process NAME DEVICE MIB: a process of that name that holds memory on the device.
process() {
    rm -f holding
    in_background bash -c 'exec -a "$0" gpu-client device "$1" alloc "$2" touch holding hold' "$@"
    eventually test -e holding
}

@test "the table, the list and every field are the real program's, on idle cards and on busy ones" {
    machine --gpus 2x8G,1x80G --display-card --shuffle
    every_report_is_the_same
    process train 0 5000
    process /a/path/that/is/too/long/for/the/table/bin/python3 0 1
    process exactly-as-long-as-the-column-is-widex 1 300
    process one-more-than-the-column-has-room-for-x 1 300
    touch "$GPULOT_SIM_FAULTS/exclusive-1"
    every_report_is_the_same
    contains "$(nvidia-smi)" "5200MiB"
    touch "$GPULOT_SIM_FAULTS/no-process-memory"
    every_report_is_the_same
}

@test "memory that is not a whole number of MiB is rounded as the real program rounds it" {
    machine --gpus 1x8G
    local bytes
    for bytes in 4096 1044480; do
        in_background "$PYTHON" "$CLIENTS/allocate.py" --until never "$bytes" >"holding-$bytes"
        eventually test -s "holding-$bytes"
        every_report_is_the_same
    done
}

@test "they agree on MIG instances" {
    machine --gpus 1x8G,1x40G/3
    process train 0 1000
    every_report_is_the_same
    contains "$(nvidia-smi)" "MIG devices"
}

@test "they agree where NVML has no memory figures" {
    machine --gpus 1x64G --unified
    every_report_is_the_same
}

@test "they agree where there is no card, and where there is no library" {
    machine --gpus 1x8G
    rm "$GPULOT_DEVICE_DIR/nvidia0"
    every_report_is_the_same
    run -6 nvidia-smi
    if /sbin/ldconfig -p | grep -q libnvidia-ml; then skip "this machine has a real driver"; fi
    LD_LIBRARY_PATH='' both_print_the_same
    LD_LIBRARY_PATH=$NVIDIA/535/lib both_print_the_same
}

@test "they choose the same cards" {
    machine --gpus 3x8G
    local id
    for id in 1 01 2,0 1,1 0,7 '0,' 7 x -1 '' GPU-0 "$(nvidia-smi -i 2 --query-gpu=uuid --format=csv,noheader)"; do
        both_print_the_same -i "$id"
        both_print_the_same "--id=$id" --query-gpu=index --format=csv
    done
}

@test "they refuse the same input, in the same words and with the same status" {
    machine --gpus 2x8G
    local words
    while read -ra words; do
        both_print_the_same "${words[@]}"
    done <<END
--bogus
bogus
-i
-i 0 --bogus
-i1 --query-gpu=index --format=csv
-l5
--query-gpu=index --format=csv --bogus
-i 1 -L
-L -l 1
-l 0
--format=csv
--query-gpu
--query-gpu=name
--query-gpu=bogus --format=csv
--query-gpu=INDEX --format=csv
--query-gpu=pid --format=csv
--query-compute-apps=index --format=csv
--query-gpu=index --format=xml
--query-gpu=index --format=noheader
--query-gpu=index --format=csv,bogus
--query-gpu=index --format=
--query-gpu=index --format=csv -L
--query-gpu=index --query-compute-apps=pid --format=csv
--query-gpu=index,,name, --format=csv
--id 1 --query-gpu index --format csv
END
}

@test "they give the same status for a lost card, and still answer for the others" {
    machine --gpus 2x8G
    touch "$GPULOT_SIM_FAULTS/lost-0"
    local program
    for program in "$REAL_SMI" nvidia-smi; do
        run -15 "$program"
        contains "$output" "GPU is lost.  Reboot the system to recover this GPU"
        run -15 "$program" -L
        contains "$output" "GPU 1: Simulated 8 GiB"
    done
    both_print_the_same -i 1 --query-gpu=index --format=csv
}

@test "the real nvidia-smi shows a job its own card, with its lot as the size" {
    machine --gpus 3x8G
    run -0 gpulot run --gpu-mem 2G -- "$REAL_SMI" --query-gpu=index,memory.total,memory.used --format=csv,noheader
    same "$output" "0, 2048 MiB, 0 MiB"
    run -0 gpulot run --gpu-mem 2G -- bash -c '
        gpu-client alloc 1000 touch holding until finished &
        until [[ -e holding ]]; do sleep 0.02; done
        "$0" && touch finished && wait' "$REAL_SMI"
    contains "$output" "1200MiB /  2048MiB"
}
