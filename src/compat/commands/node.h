/* This machine as the one node of a Slurm cluster with one partition. */
#pragma once

#include "compat/commands/columns.h"

struct node {
    char *host;
    int64_t cpus, used_cpus;
    int64_t mem_mib, used_mem_mib;
    int64_t gpus, used_gpus;
    int64_t default_seconds, most_seconds; /* of the caller's jobs; 0 for none */
    char *drain_reason;                    /* NULL unless the whole machine is drained */
    bool for_scontrol;                     /* which writes time limits in its own way */
};

/* The node's fields, under both sinfo's and scontrol's names. */
extern const struct column_kind node_kinds[];
/* The partition's, for scontrol. */
extern const struct column_kind partition_kinds[];

/* Fills in `node` from the machine's current state. */
bool node_look(struct node *node, struct error *err);
void node_free(struct node *node);
/* Whether the node is in all of `states`, which are joined by '&' and spelled as in sinfo. */
bool node_is_in_state(const struct node *node, const char *states);
/* The text of one field of a `struct node`; a cell_text function. */
char *node_fact(const void *row, int fact);
