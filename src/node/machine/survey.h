/* The room on the machine: the ledgers' claims, set against what the last sample shows in use. */
#pragma once

#include "node/machine/capacity.h"
#include "node/machine/machine.h"

struct survey {
    struct room room;
    int64_t claimed_mib[MOST_CARDS];
    int64_t foreign_mib[MOST_CARDS]; /* as measured; the room has what that rules out */
    int64_t host_claims;             /* every job has one */
};

/* A card whose ledger cannot be read counts as not working. */
bool survey_take(struct machine *machine, struct survey *survey, struct error *err);
/* The same, and fills an empty `timeline`, to which the room then points, with when claims end. */
bool survey_with_timeline(struct machine *machine, struct survey *survey, struct timeline *timeline,
                          struct error *err);
/* The sample's GPU that has this UUID, or NULL. */
const struct gpu *survey_find_gpu(const struct sample *sample, const char *uuid);
/* What is in use on the card under no living process that we can see: managed memory, and what the
 * children of a dead process keep. UNKNOWN_MIB where the driver gives no figure for the card. */
int64_t survey_unattributed_mib(const struct sample *sample, const char *uuid);
/* Sets `used[i]` to the memory under claim i, and returns what is in use under none. Memory that
 * NVML shows under no process goes to the claims whose keepers report such memory, and no other. */
int64_t survey_attribute_memory(const struct sample *sample, size_t card,
                                const struct ledger *ledger, const struct entries *claims,
                                int64_t *used);
