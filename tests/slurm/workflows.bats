#!/usr/bin/env bats
# Debian's R batchtools, Toil and Snakemake, unmodified, on gpulot's commands.

load ../cli/common

setup() {
    sandbox
    machine --gpus 2x8G --cpus 8 --mem 16G
    eval "$(gpulot slurm-commands 2>/dev/null)"
    USER=$(id -un)
    export USER PYTHONDONTWRITEBYTECODE=1 TMPDIR=$BATS_TEST_TMPDIR
    cp "$BATS_TEST_DIRNAME"/clients/{Snakefile,with_batchtools.R,with_toil.py} .
}

teardown() { leave_machine; }

needs() {
    command -v "$1" >/dev/null || skip "$1 is missing; run scripts/setup workflows"
}

# With no network, which the daemon and so the jobs inherit.
workflow() {
    timeout 300 bwrap --dev-bind / / --unshare-net "$@" 3>&-
}

@test "batchtools maps a function over shares of the GPUs, and lists and kills a job" {
    needs Rscript
    GPULOT_GPU_MEM_DEFAULT=2G workflow Rscript with_batchtools.R
    run timeout 60 gpulot wait
    same "$(sacct -nP -o State | xargs)" "COMPLETED COMPLETED CANCELLED"
}

@test "Toil runs a job on a share of a GPU, and then its successor" {
    needs toil
    TOIL_SLURM_ARGS=--gres=gpumem:2G workflow /usr/bin/python3 with_toil.py file:store \
        --batchSystem slurm --disableCaching --retryCount 0 --workDir "$PWD" >result
    same "$(<result)" "the lot has 2048 MiB"
    contains "$(sacct -nP -o JobName,State)" "toil_job_"
    same "$(sacct -nP -o State | sort -u)" COMPLETED
}

@test "Snakemake runs a rule with an account" {
    needs snakemake
    SBATCH_ACCOUNT=lab workflow snakemake --slurm --jobs 2 --default-resources slurm_account=lab
    same "$(<report.txt)" "2048 lab"
    same "$(sacct -nP -o Account,State | xargs)" "lab|COMPLETED"
}
