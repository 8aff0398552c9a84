/* Which card Slurm means by each number in SLURM_JOB_GPUS. slurmd does not say, so this repeats its
 * rules: take the types in the order of the node's Gres=, and for each type as many devices from
 * gres.conf as Gres= declares. With AutoDetect, then sort them in NVML's order.
 * Where AutoDetect finds MIG instances, the rule differs between releases, and this is not it. */
#pragma once

#include "cluster/slurm/config/site.h"
#include "nvidia/devices.h"

struct numbered {
    int64_t minor;               /* NO_MINOR for a device that is not NVIDIA's */
    int64_t shards;              /* how many it is divided into */
    const struct listed *listed; /* NULL if AutoDetect found it */
};

struct numbering {
    LIST(struct numbered);
};
DEFINE_LIST_FREE(numbering);

/* Fills `numbering`, where item N is Slurm's GPU N. `cards` is used only with AutoDetect. */
void numbering_find(const struct site *site, const struct sample *cards,
                    struct numbering *numbering);
/* The first number that Slurm gives the card, or -1. */
int64_t numbering_of_minor(const struct numbering *numbering, int64_t minor);

/* NULL if there is no such card. */
const struct gpu *card_of_minor(const struct sample *cards, int64_t minor);
/* The card's Type as AutoDetect writes it: "NVIDIA H100 PCIe" gives "nvidia_h100_pcie". */
char *type_of_card(const struct gpu *card);
