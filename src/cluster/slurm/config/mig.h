/* Cards in MIG mode. Slurm takes each instance for one GPU, which gres.conf names by its card's
 * node and its own capability nodes. */
#pragma once

#include "cluster/slurm/config/findings.h"

/* Whether any card is in MIG mode. */
bool mig_is_used(const struct sample *cards);
/* The instance's value of MultipleFiles=, or NULL if the driver has made no nodes for it. */
char *mig_files(const char *device_dir, const struct gpu *instance);
/* Its Type=: the card's, and then the profile, as in "nvidia_h100_pcie_1g.10gb". */
char *mig_type(const struct sample *cards, const struct gpu *instance);

/* Compares the instances that gres.conf lists with those that the node has. */
void mig_review(const struct site *site, const struct node_gpus *gpus, struct review *review);
