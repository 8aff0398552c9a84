#!/usr/bin/env bats
# The plugin on a site with mistakes. Its order of the cards is neither NVML's nor gres.conf's,
# which also lacks one. After each test, plugin_logout sees that no node was drained.
# shellcheck disable=SC2016

load plugin

setup_file() {
    plugin_prepare
    printf '%s\n' AutoDetect=off "Name=gpu Type=a File=$CLUSTER/dev/nvidia[2-3]" \
        "Name=gpu Type=b File=$CLUSTER/dev/nvidia0" "Name=shard Count=21" >"$CLUSTER/gres.conf"
    sed -i 's/Gres=gpu.*/Gres=gpu:b:1,gpu:a:2,shard:21/' "$CLUSTER/slurm.conf"
    cp -R "$PREFIX" "$CLUSTER/intact"
    cp "$CLUSTER/gres.conf" "$CLUSTER/cli_filter.lua" "$CLUSTER/intact"
    nodes_start
}

teardown_file() { nodes_stop; }

setup() {
    plugin_login
    FAULTS=$(on n1 printenv GPULOT_SIM_FAULTS)
}

teardown() {
    rm -f "${FAULTS:?}"/*
    rm -f "$PREFIX/bin/gpulot" "$PREFIX/CMakeCache.txt"
    # Only what is missing: slurmd has the plugin mapped.
    local file
    for file in bin/gpulot lib/gpulot/libgpulot-cap.so; do
        [[ -e $PREFIX/$file ]] || cp "$CLUSTER/intact/$file" "$PREFIX/$file"
    done
    cp "$CLUSTER"/intact/{gres.conf,cli_filter.lua} "$CLUSTER"
    plugstack
    plugin_logout
}

# uuid_of MINOR: on n1.
uuid_of() {
    grep -aom1 'GPU-[0-9a-f-]*' "$(on n1 printenv GPULOT_DEVICE_DIR)/nvidia$1"
}

# is_refused WHY OPTION...: as a batch job and as a step, it fails with that reason, unrun.
is_refused() {
    run -1 batch -w n1 "${@:2}" <<<'touch ran'
    contains "$output" "cannot start: "
    contains "$output" "$1"
    run -125 srun -w n1 "${@:2}" touch ran
    contains "$output" "$1"
    [[ ! -e ran ]]
}

@test "a job gets the device that Slurm granted, and never the card that gres.conf lacks" {
    local show='env -u CUDA_VISIBLE_DEVICES gpu-client uuids | sort'
    run -0 batch -w n1 --gres=gpu:b:1 <<<"echo \$GPULOT_SLURM_GPUS; $show"
    same "${lines[*]}" "0 $(uuid_of 0)"
    run -0 batch -w n1 --gres=gpu:3 <<<"$show"
    same "$output" "$({ uuid_of 0 && uuid_of 2 && uuid_of 3; } | sort)"
    run -0 batch -w n1 --gres=shard:2 <<<"echo \$GPULOT_SLURM_GPUS; $show; gpu-client total"
    same "${lines[*]}" "0 $(uuid_of 0) 2048"
}

@test "gpulot slurm check names both mistakes" {
    run -0 on n1 gpulot slurm check --node n1
    contains "$output" "(nvidia1, "
    contains "$output" "is missing from gres.conf, so no job gets it"
    contains "$output" "Slurm's order of the GPUs (nvidia0 nvidia2 nvidia3) differs from NVML's"
}

@test "shard= sets the size of a shard for the filter and the cap alike" {
    plugstack shard=512M
    run -0 batch --gpu-mem=2G <<<'echo $SLURM_SHARDS_ON_NODE; gpu-client total'
    same "${lines[*]}" "4 2048"
}

@test "fence=environment keeps jobs on their cards with the nodes in view" {
    plugstack fence=environment
    run -0 batch -w n1 --gres=gpu:b:1 <<<'CUDA_VISIBLE_DEVICES=0,1,2,3 gpu-client uuids 2>/dev/null; gpu-client uuids; nvml-list | grep -c GPU-'
    same "${lines[*]}" "$(uuid_of 0) $(uuid_of 0) 4"
    run -0 batch -w n1 --gres=shard:2 <<<'srun env -u CUDA_VISIBLE_DEVICES gpu-client uuids total 2>/dev/null'
    same "${lines[*]}" "$(uuid_of 0) 2048"
    run -0 batch -w n1 --gres=gpu:b:1 <<<'gpu-client device $SLURM_JOB_GPUS reach; gpulot run -- gpu-client reach'
    same "${lines[*]}" "$(uuid_of 0) $(uuid_of 0)"
    run -0 batch -w n1 <<<'CUDA_VISIBLE_DEVICES=0 gpu-client count 2>/dev/null'
    same "$output" 0
}

@test "without the program, a job fails and says so, even if the plugin is optional" {
    sed -i s/^required/optional/ "$CLUSTER/plugstack.conf"
    rm "$PREFIX/bin/gpulot"
    is_refused "cannot run $PREFIX/bin/gpulot: No such file" --gres=shard:1
}

# replace_program COMMAND: the plugin runs this in place of gpulot.
replace_program() {
    rm "$PREFIX/bin/gpulot"
    printf '#!/bin/sh\n%s\n' "$1" >"$PREFIX/bin/gpulot"
    chmod 755 "$PREFIX/bin/gpulot"
}

@test "a CMakeCache.txt in the prefix does not change which program runs" {
    touch "$PREFIX/CMakeCache.txt"
    run -0 srun -w n1 --gres=shard:1 gpu-client try 3000
    contains "$output" refused
}

@test "root does not run a program that another user could replace" {
    ((EUID == 0)) || skip "only a slurmd that runs as root makes this check"
    chmod g+w "$PREFIX/bin/gpulot"
    is_refused "users other than root can write to $PREFIX/bin/gpulot" --gres=shard:1
    run -1 on n1 gpulot slurm check --node n1
    contains "$output" "root will not run $PREFIX/bin/gpulot"
    chmod g-w "$PREFIX/bin/gpulot"
    chown daemon "$PREFIX/bin/gpulot"
    is_refused "$PREFIX/bin/gpulot does not belong to root" --gres=shard:1

    # A link is followed through the directories of its target.
    local open=$CLUSTER/intact/open
    mkdir -m 777 "$open"
    cp "$CLUSTER/intact/bin/gpulot" "$open"
    ln -sf "$open/gpulot" "$PREFIX/bin/gpulot"
    is_refused "users other than root can write to $open;" --gres=shard:1
    chmod 755 "$open"
    run -0 srun -w n1 --gres=shard:1 true
}

@test "a keeper that crashes fails the job" {
    replace_program 'exit 1'
    is_refused "gpulot's keeper failed" --gres=shard:1
}

@test "where the kernel allows no fence, a job fails and is told of the way out" {
    local without=$BUILD/tests/bin/without
    replace_program "exec $without mount $without landlock $CLUSTER/intact/bin/gpulot \"\$@\""
    is_refused "cannot hide the other GPUs; the " --gres=gpu:1
    contains "$output" "fence=environment in plugstack.conf"
}

@test "without the cap's library, a share fails and a whole GPU still runs" {
    rm "$PREFIX/lib/gpulot/libgpulot-cap.so"
    is_refused "libgpulot-cap.so is missing" --gres=shard:1
    run -0 srun --gres=gpu:1 gpu-client count
    same "$output" 1
}

@test "a mistake in plugstack.conf or gres.conf fails the job, and is named" {
    plugstack shard=big
    is_refused "plugstack.conf: 'shard=big'" --gres=shard:1
    plugstack state=/proc/none
    is_refused "/proc/none" --gres=shard:1
    plugstack
    sed -i /Type=b/d "$CLUSTER/gres.conf"
    is_refused "Slurm granted GPU 2, but $CLUSTER/gres.conf gives n1 only 2" --gres=gpu:3
}

@test "a share on a card that is lost fails" {
    touch "$FAULTS"/lost-{0,1,2,3}
    is_refused "nvidia0, does not answer" --gres=shard:1
}

@test "--gpu-mem fails where the filter is not set up, rather than run with no GPU or a whole one" {
    printf 'function slurm_cli_%s() return slurm.SUCCESS end\n' setup_defaults pre_submit \
        post_submit >"$CLUSTER/cli_filter.lua"
    is_refused "--gpu-mem=2G was not turned into shards" --gpu-mem=2G
    is_refused "--gpu-mem=2G was not turned into shards" --gpu-mem=2G --gres=gpu:1
}

@test "a site's own filter can call gpulot's" {
    cat >"$CLUSTER/cli_filter.lua" <<END
local gpulot_filter = dofile("$PREFIX/lib/gpulot/cli_filter.lua")
function slurm_cli_pre_submit(options)
    options["job-name"] = "filtered"
    return gpulot_filter(options)
end
END
    run -0 batch --gpu-mem=2G <<<'echo $SLURM_JOB_NAME; gpu-client total'
    same "${lines[*]}" "filtered 2048"
}

start_share() {
    JOB=$(sbatch --parsable -w n1 --gres=shard:1 -o out --wrap="gpu-client touch ready until go; $1")
    eventually test -e ready
}

has_keepers() {
    (($(keepers | wc -l) == $1))
}

# The one that is no keeper's child comes first, then the watchdog, then its sampler.
keeper_at() {
    local pids pid depth
    pids=$(keepers | xargs)
    for pid in $pids; do
        local at=$pid
        for ((depth = 0; ; depth++)); do
            at=$(ps -o ppid= -p "$at" | xargs)
            [[ " $pids " == *" $at "* ]] || break
        done
        ((depth != $1)) || echo "$pid"
    done
}

@test "a watchdog that is killed comes back" {
    start_share 'env -u LD_PRELOAD GPULOT_NO_PRELOAD=1 gpu-client alloc 3000 hold'
    eventually has_keepers 3
    kill -KILL "$(keeper_at 1)"
    touch go
    eventually has_ended "$JOB"
    contains "$(cat out)" "killed for using 3.12 GiB"
}

@test "a step starts although its first watchdog is killed before it has replied" {
    local before pid lock
    start_share 'srun gpu-client try 3000'
    eventually has_keepers 3
    before=$(keeper_at 1)
    # The step's watchdog needs this lock before it can reply.
    exec {lock}<"$(echo "$CLUSTER"/lots/*/turn)"
    flock "$lock"
    touch go
    eventually has_keepers 5
    pid=$(keeper_at 1 | grep -vx "$before")
    kill -KILL "$pid"
    exec {lock}<&-
    eventually has_ended "$JOB"
    same "$(state_of "$JOB") $(grep -cx refused out)" "COMPLETED 1"
}

@test "with its keepers killed a job is still capped, and is told that it was not watched" {
    start_share 'gpu-client try 3000'
    eventually has_keepers 3
    kill -KILL "$(keeper_at 0)" "$(keeper_at 1)"
    touch go
    eventually has_ended "$JOB"
    same "$(head -n 1 out)" refused
    contains "$(cat out)" "was capped but not watched to its end"
    srun -w n1 --gres=shard:1 true # the next share clears up after it
}

@test "where the driver does not say who uses what, the job is capped and told so" {
    touch "$FAULTS/no-process-memory"
    run -0 batch -w n1 --gres=shard:1 <<<'gpu-client try 3000 try 100'
    same "${lines[*]:0:2}" "refused ok"
    contains "$output" "was capped but not always watched"
}

@test "a cancelled share leaves no keeper" {
    start_share true
    eventually has_keepers 3
    scancel "$JOB"
    eventually has_keepers 0
}
