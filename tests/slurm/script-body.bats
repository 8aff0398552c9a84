#!/usr/bin/env bats
# What a script's own commands do, beside Slurm's.
# shellcheck disable=SC2016

load common

setup_file() { start_reference; }
teardown_file() { cluster_stop; }
setup() { prepare_both; }
teardown() { leave_machine; }

observe_successor() {
    mkdir work
    cat >first.sh <<'END'
#!/bin/bash
scontrol show job "$SLURM_JOB_ID" | grep -o 'Command=.*'
sbatch --quiet --gres=gpu:2 -n 2 -o second.out --dependency=afterok:"$SLURM_JOB_ID" ../second.sh
END
    cat >second.sh <<'END'
#!/bin/bash
echo "after ${SLURM_JOB_DEPENDENCY%%:*}, GPUs $GPU_DEVICE_ORDINAL"
srun --gpus-per-task=1 sh -c 'echo "task $SLURM_PROCID has $GPU_DEVICE_ORDINAL"' | sort
srun --mpi=pmi2 sh -c 'echo "rank $PMI_RANK of $PMI_SIZE"' | sort
touch finished
END
    "$1" sbatch --quiet --chdir=work -o first.out "$PWD/first.sh"
    eventually test -e work/finished
    cat work/first.out work/second.out
}

@test "a script finds itself, and its successor gets the same variables and MPI ranks" {
    agree observe_successor
    contains "$(<ours.txt)" "rank 1 of 2"
}

observe_cancelling_itself() {
    printf '%s\n' '#!/bin/bash' '((SLURM_ARRAY_TASK_ID > 1)) || { touch cancelled; scancel "$SLURM_JOB_ID"; sleep 2; exit; }' \
        'until [[ -e cancelled ]]; do sleep 0.1; done; sleep 1; touch "done-$SLURM_ARRAY_TASK_ID"' >job.sh
    "$1" sbatch --quiet --array=1-3 -o /dev/null job.sh
    eventually test -e done-2 -a -e done-3
    ls done-*
}

@test "an array's first task leaves the others running when it cancels itself" {
    agree observe_cancelling_itself
    same "$(xargs <ours.txt)" "done-2 done-3"
}
