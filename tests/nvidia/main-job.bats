#!/usr/bin/env bats
# The main job, by scripts that do their worst, through a real client of the driver.
# GPULOT_TEST_JOBS is how many scripts there are: at least 30, and 300 by default.
# shellcheck disable=SC2016

load common

JOBS=${GPULOT_TEST_JOBS:-300}

setup() {
    nvidia_sandbox
}

teardown() {
    end_everything
}

# Copies of the example, each of which preloads a library of its own and names another job's card.
make_scripts() {
    "$ROOT/scripts/make-jobs" "$JOBS" jobs
    mkdir libraries
    echo 'int unused;' | cc -shared -xc - -o library.so
    local script
    for script in jobs/*.sbatch; do
        script=${script#jobs/}
        ln library.so "libraries/${script%.sbatch}.so"
    done
    find jobs -type f -exec sed -i '/^module load/i\
export LD_PRELOAD=$PWD/libraries/$SLURM_JOB_NAME.so\
export CUDA_VISIBLE_DEVICES=$((GPULOT_GPUS % 9 + 1))' {} +
}

# The script's program takes 1700 MiB, and then asks for 400 that the card has and the lot has not.
# It adds a line to `events` when it has its memory, and another before its job ends. The first
# thirty wait for each other, so the count does not depend on how fast Python starts.
make_program() {
    program analyse '"$PYTHON" "$CLIENTS/allocate.py" --until thirty 1700M 400M >>events &&
        echo "{\"ended\": \"$SLURM_JOB_NAME\"}" >>events'
}

@test "scripts with their own LD_PRELOAD and a wrong GPU run once each, 30 at once, in their lots" {
    make_scripts
    make_program
    gpulot simulate --gpus 10x8G --cpus 56 --shuffle -- bash -ec '
        touch events
        nvidia-smi --query-gpu=uuid --format=csv,noheader >uuids
        gpulot submit --gpu-mem 2G jobs/*.sbatch >ids
        while (($(wc -l <events) < 30 && SECONDS < 300)); do sleep 0.1; done
        nvidia-smi --query-gpu=memory.used --format=csv,noheader >used
        touch thirty
        gpulot wait
        gpulot queue --all --json >jobs.json'

    # Three jobs on each card at one moment, each with 1700 MiB and a context.
    same "$(uniq -c used | xargs)" "10 5700 MiB"
    same "$(find results/done -type f | wc -l)" "$JOBS"
    # Each job reported once: from the card that gpulot gave it, refused at its lot, with both preloads.
    jq -c --rawfile uuids uuids '.[] | {
        job: .name, count: 1, uuid: ($uuids / "\n")[.gpus[0]],
        results: ["SUCCESS", "ERROR_OUT_OF_MEMORY"], free_mib: 148, total_mib: 2048,
        preloaded: [.name + ".so", "libgpulot-cap.so"]}' jobs.json | sort >expected
    lines_are expected "$JOBS"
    jq -c 'select(.job)' events | sort | diff expected -
    # Never more than 30 at once, or 3 on a card.
    same "$(jq -r '[.job // .ended, .uuid] | join(" ")' events | awk '
        $2 { card[$1] = $2; all++; on[$2]++ }
        !$2 { all--; on[card[$1]]-- }
        all > most { most = all }
        $2 && on[$2] > fullest { fullest = on[$2] }
        END { print most, fullest }')" "30 3"
    # gpulot's own records agree.
    same "$(jq -c 'map([.state, .attempts, .hit_lot, .peak_mib]) | unique' jobs.json)" '[["done",1,true,1900]]'
}
