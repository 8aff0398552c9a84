#!/usr/bin/env bats
# What PyTorch's own code counts before CUDA starts agrees with what CUDA then gives it, whatever
# CUDA_VISIBLE_DEVICES is and wherever it was set.
# shellcheck disable=SC2016

load common

setup() {
    nvidia_sandbox
    machine --gpus 4x8G --shuffle
    mapfile -t UUID < <(nvidia-smi --query-gpu=uuid --format=csv,noheader)
}

teardown() {
    end_everything
}

# on GPUS COMMAND...: runs it as a job with a lot on each of those GPUs, at the fence level LEVEL.
on() {
    local commas=${1//[^,]/}
    GPULOT_USE_GPUS=$1 gpulot run --fence "$LEVEL" --gpus $((${#commas} + 1)) --gpu-mem 2G -- "${@:2}"
}

# outcomes: turns what count_gpus.py prints into "VALUE=GPUS", with the machine's indexes of the
# GPUs that CUDA gave. It adds any count that differs from that, and any other card that PyTorch
# would watch through NVML.
outcomes() {
    jq -r --args 'def indexes: map(. as $uuid | $ARGS.positional | index($uuid)) | join(",");
        "\(.value)=\(.given | indexes)"
        + (if .before != (.given | length) then " but it counted \(.before) before" else "" end)
        + (if .after != (.given | length) then " but it counted \(.after) after" else "" end)
        + (if .watched and .watched != .given then " but it watched \(.watched | indexes)" else "" end)' \
        "${UUID[@]}"
}

# when_set GPUS VALUE=GIVEN...: in a job with GPUS, Python sets each value and gets the GPUs GIVEN.
when_set() {
    local cases=("${@:2}")
    on "$1" "$PYTHON" "$CLIENTS/count_gpus.py" set "${cases[@]%=*}" >counts
    printf '%s\n' "${cases[@]}" | diff - <(outcomes <counts)
}

# when_inherited GPUS VALUE=GIVEN...: likewise where the job's script exports the value.
when_inherited() {
    local cases=("${@:2}")
    on "$1" bash -ec 'for value; do
        export CUDA_VISIBLE_DEVICES=$value
        [[ $value != unset ]] || unset CUDA_VISIBLE_DEVICES
        "$PYTHON" "$CLIENTS/count_gpus.py" inherited "$value"
    done' - "${cases[@]%=*}" >counts
    printf '%s\n' "${cases[@]}" | diff - <(outcomes <counts)
}

# counts_agree_at LEVEL
counts_agree_at() {
    LEVEL=$1
    run on 2 true
    ((status == 0)) || skip "$output"
    # What the job is given for GPU 2 alone, for GPUs 1 and 3, and for the second of those.
    local one=0 both=0,1 second=1
    [[ $LEVEL != environment ]] || one=2 both=1,3 second=3

    when_set 2 "$one=2" 1=2 3=2 9=2 0,1=2 3,2=2 0,1,2,3=2 unset=2 '=' -1= \
        "${UUID[2]}=2" "${UUID[2]:0:12}=2" "${UUID[0]}=2" "${UUID[0]},${UUID[2]}=2"
    when_set 1,3 "$both=1,3" "$second=3" 0=1 "$second,${both%,*}=3,1" 2=1,3 6,7=1,3 0,1,2,3=1,3 unset=1,3 '=' -1= \
        "${UUID[3]}=3" "${UUID[3]},${UUID[1]}=3,1" "${UUID[0]}=1,3"
    when_inherited 2 "$one=2" 3=2 '=' "${UUID[0]}=2"
    when_inherited 1,3 "$second=3" 0=1 0,1,2,3=1,3 0,0=1,3 unset=1,3 "${UUID[3]}=3"
}

@test "PyTorch's count agrees with CUDA in the namespace fence" {
    counts_agree_at namespace
}

@test "PyTorch's count agrees with CUDA in the Landlock fence" {
    counts_agree_at landlock
}

@test "PyTorch's count agrees with CUDA at the environment level" {
    counts_agree_at environment
}

@test "without the cap, PyTorch counts no GPU for a wrong number" {
    LEVEL=environment
    run -0 on 2 env GPULOT_NO_PRELOAD=1 CUDA_VISIBLE_DEVICES=7 "$PYTHON" "$CLIENTS/count_gpus.py" inherited 7
    same "$(outcomes <<<"$output")" 7=
}
