#!/usr/bin/env bats
# A long queue fits on a screen, and users' text stays text on it.
# shellcheck disable=SC2016

load ../common
load ../queue
load ../terminal

setup() {
    sandbox
}

teardown() {
    end_everything
}

# The output of `run` is plain, and fits in 80 by 24 with a prompt after it.
fits() {
    (($(wc -l <<<"$output") < 24 && $(wc -L <<<"$output") <= 80))
    lacks "$output" $'\e'
}

@test "5,000 scripts with different names are one row, with why they wait and what runs" {
    machine --gpus 10x8G --cpus 56
    awk 'BEGIN { for (n = 1; n <= 5000; n++) { path = sprintf("%x-run.sh", n * 7919)
        print "#!/bin/sh\nexec sleep 600" >path; close(path) } }'
    gpulot submit --gpu-mem 2G ./*.sh >/dev/null
    eventually is 30 running
    run -0 gpulot queue
    fits
    [[ ${lines[1]} =~ ^1-5000\ .*\ 30\ +4970\  ]]
    contains "${lines[2]}" "job 31: waiting for 2 GiB"
    contains "$output" "and $((30 - $(grep -c ' running  ' <<<"$output"))) more running"
    contains "$output" "5000 jobs: 30 running, 4970 waiting"
    on_terminal 100 50 gpulot queue
    has_ended 0
    same "$(screen | grep -c ' running  ')" 30
}

@test "of many batches those that run come first, and a loop of submits is one" {
    machine --gpus 1x8G
    for name in {a..z}{a,b}; do
        gpulot submit --hold --name "$name" -- true
    done
    for n in 8 9 10; do
        holder "seed-$n"
    done
    eventually is 53 running
    run -0 gpulot queue
    fits
    [[ ${lines[1]} =~ ^53-55\ +seed-\*\ .*\ 1\ +2\ +-$ ]]
    contains "$output" "and $((53 - $(grep -c '%' <<<"$output"))) more batches"
    contains "$output" "55 jobs: 1 running, 2 waiting, 52 held"
    same "$(gpulot queue --json 52-55 | jq -c 'map(.batch)')" "[52,53,54,55]"
}

@test "logs gives a terminal text, and a pipe every byte" {
    machine --gpus 1x8G
    printf '\e[1;31mé\e[0m\ttab \e]2;owned\a \xc2\x9b2J \0 \xe6' >bytes
    gpulot submit -- cat bytes
    gpulot wait
    gpulot logs 1 | cmp - bytes
    on_terminal 80 24 gpulot logs 1
    has_ended 0
    same "$(screen -e | head -n 1)" 'é       tab \x1b]2;owned\x07 \xc2\x9b2J \x00 \xe6'
}

@test "no command passes on a control character from a name, a command, a path, a reason or a log" {
    machine --gpus 2x8G
    bad=$'<\e]2;x\a\r\xc2\x9b\x9b>'
    mkdir "$bad" && cd "$bad"
    printf '#!/bin/sh\n#SBATCH -o %%x.log\necho "error: $1"; exit 1\n' >"$bad.sh"
    PATH=$(gpulot slurm-commands --directory):$PATH
    sbatch "$bad.sh" "$bad"
    gpulot submit --name "$bad" -- "./$bad"
    run -1 gpulot wait
    gpulot submit --hold --array 1-60 --name "$bad" -- echo "$bad"
    gpulot drain --reason "$bad" 1
    for command in "gpulot "{queue,"queue --all","queue --all --json","show 1-3",gpus,"gpus --json",top,report,"report --"{csv,json,html}} \
        squeue sacct "scontrol show job"; do
        $command >../printed 2>&1 || true
        grep -qE '<|&lt;' ../printed || { echo "$command: $(cat ../printed)" && false; }
        # A CSV's lines end in CRLF.
        same "$command: $(grep -E $'[\e\a]|\r.|\x9b>|\xc2\x9b' ../printed | cat -v)" "$command: "
    done
}

@test "a pattern too long for any name finds no job, and the daemon lives on" {
    machine --gpus 1x8G
    gpulot submit --hold -- true
    pid=$(daemon_pid)
    run -1 gpulot queue "*$(printf '%60000s' '' | tr ' ' a)"
    contains "${output:0:40}" "there is no job"
    same "$(daemon_pid)" "$pid"
}
