/* What is wrong with a site's files, given the cards that the node really has. */
#pragma once

#include "cluster/slurm/config/findings.h"
#include "cluster/slurm/config/plugstack.h"

/* Fills a zeroed `review`. It reads only files. */
void review_site(const struct site *site, const struct plugstack *plugstack,
                 const struct node_gpus *gpus, struct review *review);
void review_free(struct review *review);
