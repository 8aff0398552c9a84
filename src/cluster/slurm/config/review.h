/* What is wrong with a site's files, given the cards that the node really has. */
#pragma once

#include "cluster/slurm/config/plugstack.h"
#include "nvidia/gpu.h"

/* Each is a sentence with the location, the cause and the fix. */
struct review {
    struct strings problems; /* jobs fail, collide or go uncapped */
    struct strings notes;    /* the plugin makes up for it, or only a convenience is missing */
};

void review_site(const struct site *site, const struct plugstack *plugstack,
                 const struct sample *cards, struct review *review);
void review_free(struct review *review);
