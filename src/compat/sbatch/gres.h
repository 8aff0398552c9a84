/* Parses Slurm's many options for GPUs (--gres, --gpus, ...) into counts, a type and a share. */
#pragma once

#include "compat/sbatch/settings.h"

/* An amount, and the option that asked for it. */
struct option_amount {
    int64_t amount;
    const struct given *by; /* NULL if none did */
};

struct gpu_options {
    struct option_amount per_job, per_node, per_task; /* GPUs */
    struct option_amount share_mib;                   /* of each GPU */
    struct option_amount cpus_per_task;               /* --tres-per-task can give these too */
    char *type;
    const struct given *type_by;
};

/* Fills in a zeroed struct. Fails on a malformed or contradictory request. */
bool gpu_options_read(const struct slurm_settings *settings, const struct sbatch_machine *machine,
                      struct gpu_options *options, struct sbatch_result *result, struct error *err);
void gpu_options_free(struct gpu_options *options);
