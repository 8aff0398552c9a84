#!/usr/bin/env bats
# Which GPUs Slurm's variables grant. tests/cluster/pack-mixed.bats has a real Slurm's.
# shellcheck disable=SC2030,SC2031

load ../common
load ../queue

setup() {
    sandbox
}

teardown() {
    end_everything
}

@test "a batch job has its own GPUs, and not those of the step that submitted it" {
    machine --gpus 4x8G
    export SLURM_JOB_ID=7 SLURM_JOB_GPUS=0,1 SLURM_STEP_GPUS=2 CUDA_VISIBLE_DEVICES=0,1
    same "$(gpulot run --no-wait --gpus 2 -- printenv GPULOT_GPUS)" 0,1
    export SLURM_STEP_ID=0 SLURM_GPUS_ON_NODE=2
    same "$(gpulot run --no-wait --gpus 2 -- printenv GPULOT_GPUS)" 0,1
    # A real step, whose script tries to widen its grant.
    export SLURM_STEP_GPUS=1 SLURM_GPUS_ON_NODE=1 CUDA_VISIBLE_DEVICES=0,1,2,3
    same "$(gpulot run --no-wait -- printenv GPULOT_GPUS)" 1
    run -125 gpulot run --no-wait --gpus 2 -- true
}

@test "an allocation of MIG instances has those that Slurm named" {
    machine --gpus 2x40G/4
    mapfile -t uuids < <(gpulot gpus --json | jq -r '.[].uuid')
    export SLURM_JOB_ID=7 SLURM_JOB_GPUS=5 CUDA_VISIBLE_DEVICES=${uuids[5]}
    same "$(gpulot run --no-wait --gpu-mem 2G --fence environment -- printenv CUDA_VISIBLE_DEVICES)" "${uuids[5]}"
    CUDA_VISIBLE_DEVICES=${uuids[5]},${uuids[6]} run -125 gpulot run --no-wait --gpu-mem 2G -- true
}
