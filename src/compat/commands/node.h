/* This machine as the one node of a Slurm cluster with one partition. */
#pragma once

#include "compat/commands/columns.h"

struct node {
    char *host;
    int64_t cpus, used_cpus;
    int64_t mem_mib, used_mem_mib;
    int64_t gpus, used_gpus;
};

/* Under both sinfo's names and scontrol's. */
extern const struct column_kind node_kinds[];

bool node_look(struct node *node, struct error *err);
void node_free(struct node *node);
/* Whether a state that sinfo knows, in either spelling, is the node's. */
bool node_is_in_state(const struct node *node, const char *state);
/* A cell_text for a node. */
char *node_fact(const void *row, int fact);
