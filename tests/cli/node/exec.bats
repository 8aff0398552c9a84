#!/usr/bin/env bats
# gpulot exec: a command or a shell inside a running job.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue
load ../terminal
load ../users

setup() {
    sandbox
}

teardown() {
    end_users
    end_everything
}

@test "a command has the job's fence, lot, directory and environment, and counts in its peak" {
    machine --gpus 2x8G
    gpulot submit --gpu-mem 2G --env COLOUR=red -- gpu-client alloc 1000 touch up hold
    eventually test -e up
    same "$(gpulot exec 1 -- env -u CUDA_VISIBLE_DEVICES gpu-client count try 1500 | xargs)" "1 refused"
    same "$(cd / && gpulot exec 1 sh -c 'echo $COLOUR $GPULOT_JOB_ID; pwd' | xargs)" "red 1 $PWD"
    gpulot exec 1 -- gpu-client alloc 300
    gpulot cancel 1
    (($(of 1 .peak_mib) >= 1300))
}

@test "streams, signals and the exit status pass through, in a run too" {
    machine --gpus 1x8G
    in_background gpulot run --name notebook -- gpu-client touch up hold
    eventually test -e up
    run -7 --separate-stderr gpulot exec "run-$!" -- sh -c 'cat; echo "$1" >&2; exit 7' - 'a  $b' <<<hello
    same "$output/$stderr" 'hello/a  $b'
    same "$(echo 'echo $GPULOT_JOB_ID' | SHELL=/bin/sh gpulot exec "run-$!")" "run-$!"
    run -127 gpulot exec "run-$!" -- no-such-program
    contains "$output" "cannot run no-such-program"
    id=run-$!
    in_background gpulot exec "$id" -- sh -c 'trap "exit 9" TERM; touch ready; while :; do sleep 0.05; done'
    eventually test -e ready
    kill $!
    wait $! || same $? 9
    is "$id" running
    run -3 gpulot daemon status
}

@test "only one job that is running can be entered" {
    machine --gpus 1x8G
    gpulot submit -- true
    gpulot wait
    gpulot submit --hold --array 1-2 --name pair -- true
    for refusal in "1/has ended" "2/it is held" "pair/several jobs" "9/there is no job" "run-1/there is no job"; do
        run -125 gpulot exec "${refusal%/*}" -- true
        contains "$output" "${refusal#*/}"
    done
    run -125 gpulot exec
}

@test "the command ends with its caller, with the job, and with a killed keeper" {
    machine --gpus 2x8G
    holder first
    holder second
    eventually test -e first.ready -a -e second.ready
    for name in first first second; do
        rm -f pid
        in_background gpulot exec $name -- sh -c 'echo $$ >pid; exec sleep 600'
        eventually test -s pid
        callers+=("$!") commands+=("$(cat pid)")
    done
    kill_now "${callers[0]}"
    eventually gone "${commands[0]}"
    touch first.end
    gpulot wait first
    gone "${commands[1]}"
    same "$(of first .leftovers)" null
    kill_now "$(of second .keeper_pid)"
    eventually is second lost
    gone "${commands[2]}"
    wait "${callers[2]}" || same $? 125
}

@test "a shell has a terminal with job control, is warned of the time limit, and is hung up on" {
    machine --gpus 1x8G
    holder job --time 1h
    eventually test -e job.ready
    on_terminal 110 20 env SHELL=/bin/sh gpulot exec 1
    press 'stty size; sh -c "touch sleeping; exec sleep 600"' Enter
    shows "20 110$"
    eventually test -e sleeping
    press C-c
    terminal resize-window -x 120 -y 25
    press 'until stty size | grep "25 120"; do sleep 0.1; done; echo job $GPULOT_JOB_ID' Enter
    shows "job 1$"
    gpulot update --time "$(of 1 'now - .started + 4 | floor')s" 1
    shows "reaches its time limit in .s; for more: gpulot update --time \+1h 1$"
    has_ended 129
}

@test "srun --jobid starts a step in a job or a run, from outside it or from another job" {
    machine --gpus 2x8G
    PATH=$BUILD/lib/gpulot/job-bin:$PATH
    gpulot submit --gpu-mem 2G -- gpu-client alloc 1000 touch up hold
    in_background gpulot run --gpu-mem 1G -- gpu-client touch ready hold
    eventually test -e up -a -e ready
    same "$(srun --jobid 1 --overlap gpu-client count try 1500 | xargs)" "1 refused"
    same "$(cd / && COLOUR=red srun --jobid $! sh -c 'echo $COLOUR $SLURM_JOB_ID $GPULOT_GPU_MEM; pwd' | xargs)" "red $! 1024 /"
    same "$(gpulot run --gpus 0 -- srun --jobid 1 printenv GPULOT_GPU_MEM)" 2048
    run -3 srun --jobid 1 sh -c 'exit 3'
    run -1 srun --jobid 99 true
    contains "$output" "there is no job '99'"
}

@test "the terminal of srun --pty has its time limit from run, which warns it" {
    machine --gpus 1x8G
    on_terminal 120 10 "$BUILD/lib/gpulot/job-bin/srun" --pty -J shell --time 30 sh -c 'touch up; exec sleep 600'
    eventually test -e up
    same "$(of shell .time_limit_seconds)" 1800
    gpulot cancel shell
}

@test "under the system daemon, only the owner enters, and gets the job's fence and cgroups" {
    lab --gpus 2x8G
    serve_all
    as 61001 gpulot submit --gpu-mem 2G --mem 200M -- gpu-client touch up until end
    eventually test -e up
    for user in 61002 0; do
        run -125 as $user gpulot exec 1 -- true
        contains "$output" "job 1 is another user's"
    done
    same "$(as 61001 gpulot exec 1 -- sh -c 'id -u; unset CUDA_VISIBLE_DEVICES; gpu-client count try 2500' | xargs)" "61001 1 refused"
    same "$(as 61001 gpulot exec 1 -- cat /proc/self/cgroup)" "$(cat "/proc/$(of 1 .pid)/cgroup")"
    lacks "$(as 61001 gpulot exec 1 -- ls -l /proc/self/fd)" cgroup.procs
}
