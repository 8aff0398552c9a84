#!/usr/bin/env bats
# The simulator's nvidia-smi, as job scripts use it. tests/nvidia compares it with the real one.
# shellcheck disable=SC2016

load ../common
load ../queue

setup() {
    sandbox
    machine --gpus 2x8G,1x24G
}

teardown() {
    end_everything
}

# ask FIELDS OPTION...
ask() {
    nvidia-smi "--query-gpu=$1" --format=csv,noheader,nounits "${@:2}"
}

@test "the table and the queries show each card and what each process holds" {
    in_background gpu-client alloc 1000 touch holding hold
    eventually test -e holding
    same "$(nvidia-smi --query-gpu=index,memory.total,memory.used --format=csv)" \
        "index, memory.total [MiB], memory.used [MiB]
0, 8192 MiB, 0 MiB
1, 8192 MiB, 0 MiB
2, 24576 MiB, 1200 MiB"
    same "$(nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv,noheader)" "$!, gpu-client, 1200 MiB"
    run -0 nvidia-smi
    contains "$output" "1200MiB / 24576MiB"
    grep -Eq "^\| +2 +N/A +N/A +$! +C +gpu-client +1200MiB \|$" <<<"$output"
}

@test "a card is chosen by index, UUID or bus id, and CUDA_VISIBLE_DEVICES has no say" {
    local uuid
    uuid=$(nvml-list | awk '$1 == 1 { print $2 }')
    same "$(CUDA_VISIBLE_DEVICES=0 ask uuid -i 1)" "$uuid"
    same "$(ask index -i "$uuid")" 1
    same "$(ask index -i "$(ask pci.bus_id -i 2)")" 2
    same "$(ask index -i 02:00.0)" 1
    run -6 ask index -i 3
    same "$output" "No devices were found"
}

@test "a fenced job sees only its own card" {
    gpulot submit --gpu-mem 20G -- nvidia-smi -L 3>&-
    gpulot wait
    [[ $(of 1 .fence) != environment ]] || skip "this machine has no fence that hides a card"
    same "$(gpulot logs 1)" "GPU 0: Simulated 24 GiB (UUID: $(ask uuid -i 2))"
}

@test "a loop writes a line at each interval to its file, under one header" {
    in_background nvidia-smi --query-gpu=memory.used --format=csv -i 2 -lms 20 -f log
    eventually grep -x "0 MiB" log
    in_background gpu-client alloc 100 hold
    eventually grep -x "300 MiB" log
    same "$(grep -c memory log)" 1
    run -255 nvidia-smi -f missing/log
    same "$output" "Cannot write to missing/log: No such file or directory"
}

@test "a process's name stays text, in the table and in CSV" {
    in_background bash -c 'exec -a "$0" gpu-client alloc 1 touch holding hold' $'=a,"b\e[2J\n'
    eventually test -e holding
    same "$(nvidia-smi --query-compute-apps=name --format=csv,noheader)" '\x3da\x2c\x22b\x1b[2J\x0a'
    contains "$(nvidia-smi)" '=a,"b\x1b[2J\x0a'
}

@test "bad input is refused, and so is what only the real program does" {
    run -2 ask bogus
    contains "$output" 'Field "bogus" is not a valid field to query.'
    run -2 nvidia-smi -l soon
    run -3 nvidia-smi topo -m
    contains "$output" "Option topo is not available on the simulator"
    run -0 nvidia-smi -h
    contains "$output" --query-gpu=FIELDS
}
