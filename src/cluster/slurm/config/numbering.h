/* Which card Slurm means by each number in SLURM_JOB_GPUS. slurmd does not say, so this follows
 * its rules. It takes the types in the order of the node's Gres=, and for each type as many of the
 * devices in gres.conf as that promises. Under AutoDetect it then sorts them as NVML does. */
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

/* `cards` is needed only if the site detects them, and then just their minors and names. */
void numbering_find(const struct site *site, const struct sample *cards,
                    struct numbering *numbering);
void numbering_free(struct numbering *numbering);
/* The first number that Slurm gives the card, or -1. */
int64_t numbering_of_minor(const struct numbering *numbering, int64_t minor);

/* NULL if there is no such card. */
const struct gpu *card_of_minor(const struct sample *cards, int64_t minor);
/* "NVIDIA H100 PCIe" is "nvidia_h100_pcie", as AutoDetect has it. */
char *type_of_card(const struct gpu *card);
