/* Slurm counts gres/shard apart from gres/gpu, so a share escapes the billing weights and the
 * limits that a site has put on GPUs. This finds those that have no counterpart for shards.
 * Throughout, `card_shards` is how many shards make one GPU, and is more than 0. */
#pragma once

#include "cluster/slurm/config/findings.h"

/* Appends the lines for slurm.conf that record and bill shards. They keep what `site` has, which
 * may be nothing. Without slurmdbd they are comments, since slurmctld would refuse to start. */
void accounting_write(const struct site *site, int64_t card_shards, struct buffer *out);
/* Finds which of those lines the site lacks. */
void accounting_review(const struct site *site, int64_t card_shards, struct review *review);

/* Limits are in Slurm's database, so this runs sacctmgr. It does nothing if there can be none. */
void accounting_review_limits(const struct site *site, int64_t card_shards, struct review *review);

enum limit_holder {
    LIMITS_OF_QOS,
    LIMITS_OF_ASSOCIATIONS
};

/* The part of that which reads one of sacctmgr's tables. */
void accounting_review_table(const struct site *site, int64_t card_shards, enum limit_holder holder,
                             const char *table, struct review *review);
