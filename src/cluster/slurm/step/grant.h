/* What Slurm says that it granted. Nothing here makes a system call. */
#pragma once

#include "cluster/slurm/step/messages.h"

struct grant {
    struct strings numbers; /* of the step's GPUs, as Slurm has them */
    int64_t shards;         /* the step's; 0 for whole GPUs */
};

/* Fills a zeroed `grant` from the step's SLURM_* variables. */
bool grant_read(const struct step_facts *step, struct grant *grant, struct error *err);
/* Checks a grant of shards against `card_shards`, the total that its cards have. All the shards of
 * several cards, as --exclusive gives, count as whole cards. Only some of them is an error, since
 * Slurm does not say how many are on each card. */
bool grant_settle(struct grant *grant, int64_t card_shards, struct error *err);
void grant_free(struct grant *grant);

/* The node that the step is on. SLURMD_NODENAME is still that of the node where srun ran. */
const char *grant_node(const struct strings *env);

/* The job's shards on a node, from the output of `scontrol --details show job`. */
bool grant_job_shards(const char *report, int64_t job_id, const char *node, int64_t *shards);
