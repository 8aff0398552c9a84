/* Parses Slurm's many options for GPUs (--gres, --gpus, ...) into counts, a type and a share. */
#pragma once

#include "compat/sbatch/settings.h"

/* An amount, and the option that asked for it. */
struct wish {
    int64_t amount;
    const struct given *by; /* NULL if none did */
};

struct gpu_wishes {
    struct wish per_job, per_node, per_task; /* GPUs */
    struct wish share_mib;                   /* of each GPU */
    struct wish cpus_per_task;               /* --tres-per-task can give these too */
    char *type;
    const struct given *type_by;
};

/* Fills in a zeroed struct. Fails on a malformed or contradictory request. */
bool gpu_wishes_read(const struct slurm_settings *settings, const struct sbatch_machine *machine,
                     struct gpu_wishes *wishes, struct sbatch_result *result, struct error *err);
void gpu_wishes_free(struct gpu_wishes *wishes);
