/* The cards that HTCondor is to hand out, and their description in the format of
 * condor_gpu_discovery. Nothing here keeps state, since HTCondor's own user has no home. */
#pragma once

#include "node/machine/machine.h"
#include "nvidia/names.h"

struct inventory {
    struct machine machine; /* only its environment, settings and sample */
    card_set cards;
};

/* Finds the working cards among the UUIDs in `only`, or, if that is NULL, the cards that gpulot
 * itself would use. Fails if there are none. */
bool inventory_take(struct inventory *inventory, const char *only, struct error *err);
void inventory_free(struct inventory *inventory);

/* HTCondor's name for a card: "GPU-" and the first eight digits of its UUID. */
struct card_id {
    char text[sizeof CARD_UUID_PREFIX "01234567"];
};

struct card_id card_id_of(const char *uuid);

struct discovery {
    int64_t repeats;          /* how often each id is listed */
    bool packed;              /* A, A, B, B in place of A, B, A, B */
    bool divide;              /* GlobalMemoryMb is divided among the repeats */
    const char *capabilities; /* from nvidia_cuda_capabilities(), or NULL */
};

/* Appends a description of `cards` in the format of condor_gpu_discovery. */
void discovery_write(const struct sample *sample, card_set cards, const struct discovery *how,
                     struct buffer *out);
