/* What the parts of a review, and of a proposal, have in common. */
#pragma once

#include "cluster/slurm/config/site.h"
#include "core/plan/room.h"
#include "nvidia/gpu.h"

#define SEE_CONFIG "`gpulot slurm config` prints the lines"

struct node_gpus {
    const struct sample *cards;
    card_set offered; /* those that jobs should get, going by use_gpus and the displays */
    const char *device_dir;
};

/* Completes "it is left out, as ...". */
static inline const char *why_not_offered(const struct gpu *gpu)
{
    return gpu->display      ? "it drives a display and use_gpus does not name it"
           : gpu->prohibited ? "its compute mode allows no process"
                             : "use_gpus does not name it";
}

/* Each is a sentence with the location, the cause and the fix. */
struct review {
    struct strings problems; /* jobs fail, collide, or go uncapped or unbilled */
    struct strings notes;    /* the plugin makes up for it, or only a convenience is missing */
    int64_t card_shards;     /* the fewest shards on a card that has any; 0 if none has */
};

/* Adds a sentence to the problems or the notes. */
#define review_add(list, ...) strings_take(list, text_format(__VA_ARGS__))
