#!/usr/bin/env bats
# The main job, at its full size.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

@test "5,000 copies of the example run once each, 30 at once, and never more than three on a card" {
    "$ROOT/scripts/make-jobs" 5000 jobs
    # Each writes a line once it has its memory, and another before it gives it up. The first
    # thirty go on only when all thirty are there.
    program analyse \
        'exec gpu-client alloc 1700 say "$1 + $GPULOT_GPUS" until thirty say "$1 - $GPULOT_GPUS" >>events'
    gpulot simulate --gpus 10x8G --cpus 56 -- bash -ec '
        touch events
        gpulot submit --gpu-mem 2G jobs/*.sbatch >ids
        while (($(wc -l <events) < 30 && SECONDS < 120)); do sleep 0.05; done
        touch thirty
        gpulot wait'
    lines_are ids 5000
    same "$(find results/done -type f | wc -l)" 5000
    same "$(awk '{ step = $2 == "+" ? 1 : -1; all += step; card[$3] += step }
        step > 0 { starts++; clips += !seen[$1]++ }
        all > most { most = all }
        card[$3] > fullest { fullest = card[$3] }
        END { print starts, clips, most, fullest }' events)" "5000 5000 30 3"
}
