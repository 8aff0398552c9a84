#!/usr/bin/env bats
# Slurm scripts through `gpulot submit`. tests/slurm compares their meaning with Slurm's.
# shellcheck disable=SC2016

load ../common

setup() {
    sandbox
    machine --gpus 2x8G --cpus 8 --mem 16G
}

teardown() { leave_machine; }

# script NAME LINE...
script() {
    printf '%s\n' '#!/bin/bash' "${@:2}" >"$1"
}

finish() {
    gpulot submit "$@" >/dev/null && timeout 60 gpulot wait
}

@test "a script saved on Windows runs like the clean one" {
    printf '\xef\xbb\xbf#!/bin/bash\r\n#SBATCH -J saved\r\n#SBATCH -o %%x.log\r\necho "[$SLURM_JOB_NAME]"\r\n' >job.sh
    finish job.sh
    same "$(cat saved.log)" "[saved]"
}

@test "a script has its own interpreter" {
    printf '%s\n' '#!/usr/bin/awk -f' '#SBATCH -o log' 'BEGIN { print 6 * 7 }' >job.awk
    finish job.awk
    same "$(cat log)" 42
}

@test "each way to ask for a share gives a lot of that size" {
    local body='echo "$SLURM_JOB_NAME $GPULOT_GPU_MEM" >>lots'
    script a '#SBATCH --gres=shard:2' "$body"
    script b '#SBATCH --gres=mps:25' "$body"
    script c '#SBATCH --gres=gpu:1,gpumem:3G' "$body"
    script d '#SBATCH --gres=gpu:1' '#GPULOT --gpu-mem 1500M' "$body"
    finish a b c d
    same "$(sort lots | xargs)" "a 2048 b 1984 c 3072 d 1500"
}

@test "a misspelt option names its file and line, and nothing is queued" {
    script good.sh true
    script bad.sh '#SBATCH -c 2' '#SBATCH --tiem=5' true
    run ! gpulot submit good.sh bad.sh
    contains "$output" "bad.sh:3: sbatch has no option --tiem; did you mean --time?"
    same "$(gpulot queue --all --json | jq length)" 0
}

@test "what this machine lacks is refused with the override, which works" {
    script type.sh '#SBATCH --gres=gpu:v100:1' true
    run ! gpulot submit type.sh
    contains "$output" "type.sh:2:"
    contains "$output" "--gpu-type any"
    finish --gpu-type any type.sh

    script cpus.sh '#SBATCH -o log -c 64' 'echo "$SLURM_CPUS_PER_TASK"'
    run ! gpulot submit cpus.sh
    contains "$output" "--cpus"
    finish --cpus 4 cpus.sh
    same "$(cat log)" 4

    script memory.sh '#SBATCH --mem=500G' true
    run ! gpulot submit memory.sh
    contains "$output" "--mem"
    finish --mem 1G memory.sh
}

@test "a partition and a resource that is no GPU earn one note for all scripts" {
    script a '#SBATCH -p long --gres=gpu:1,lscratch:10' true
    script b '#SBATCH -p short' true
    run -0 gpulot submit a b
    same "$(grep -c ignored <<<"$output")" 1
    contains "$output" "--partition, the resource lscratch"
}

@test "module works if it did in the submitting shell, whatever --export says" {
    # shellcheck disable=SC2317
    module() { echo "$1 $2 from $MODULEPATH"; }
    export -f module
    export MODULEPATH=/modules PRIVATE=set
    script all '#SBATCH -o %x.log' 'module load vision' 'echo "${PRIVATE:-unset}"'
    script none '#SBATCH -o %x.log --export=NONE' 'module load vision' 'echo "${PRIVATE:-unset}"'
    finish all none
    same "$(xargs <all.log)" "load vision from /modules set"
    same "$(xargs <none.log)" "load vision from /modules unset"
}

@test "--begin and --dependency make a job wait" {
    script first '#SBATCH --hold' 'echo first >>order'
    script second '#SBATCH -d afterok:1' 'echo second >>order'
    script later '#SBATCH --begin=now+1hour' true
    gpulot submit first
    gpulot submit second later
    contains "$(gpulot show --json 2 | jq -r .reason)" "job 1"
    gpulot release 1
    timeout 60 gpulot wait 2
    same "$(xargs <order)" "first second"
    contains "$(gpulot show --json 3 | jq -r .reason)" "start time"
}

@test "--signal=B: warns the script before its time is up" {
    script job.sh '#SBATCH -o log -t 1 --signal=B:USR1@59' \
        'trap "echo warned; kill \$!; exit 0" USR1' 'sleep 100 & wait'
    finish job.sh
    same "$(cat log)" warned
}

@test "the example runs as it is" {
    program analyse 'exec gpu-client alloc 1500'
    finish --gpu-mem 2G "$ROOT/examples/generated.sbatch"
    [[ -e results/done/clip-0001 ]]
    contains "$(cat results/clip-0001.log)" "running on GPU"
}
