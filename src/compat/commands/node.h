/* This machine as the one node of a Slurm cluster with one partition. */
#pragma once

#include "compat/commands/columns.h"

struct node {
    char *host;
    int64_t cpus, used_cpus;
    int64_t mem_mib, used_mem_mib;
    int64_t gpus, used_gpus;
};

/* The node's fields, under both sinfo's and scontrol's names. */
extern const struct column_kind node_kinds[];

/* Fills in `node` from the machine's current state. */
bool node_look(struct node *node, struct error *err);
void node_free(struct node *node);
/* Whether the node is in `state`, given in sinfo's long or short spelling. */
bool node_is_in_state(const struct node *node, const char *state);
/* The text of one field of a `struct node`; a cell_text function. */
char *node_fact(const void *row, int fact);
