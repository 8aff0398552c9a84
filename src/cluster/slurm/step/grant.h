/* What Slurm says that it granted. Nothing here makes a system call. */
#pragma once

#include "cluster/slurm/step/messages.h"

struct grant {
    struct strings numbers; /* of the step's GPUs, as Slurm has them */
    int64_t shards;         /* the step's; 0 for whole GPUs */
};

bool grant_read(const struct step_facts *step, struct grant *grant, struct error *err);
/* Given how many shards its cards have between them. All those of several cards, as --exclusive
 * brings, are whole cards. Some of them are an error: Slurm does not say how many are on each. */
bool grant_settle(struct grant *grant, int64_t card_shards, struct error *err);
void grant_free(struct grant *grant);

/* The node that the step is on. SLURMD_NODENAME is still that of the node where srun ran. */
const char *grant_node(const struct strings *env);

/* The job's shards on a node, from the output of `scontrol --details show job`. */
bool grant_job_shards(const char *report, int64_t job_id, const char *node, int64_t *shards);
