/* Which of the machine's GPUs this caller may hand out. All of these need a sample. */
#pragma once

#include "node/machine/machine.h"

/* Those that the settings, CUDA_VISIBLE_DEVICES, the allocation and the enclosing job all leave.
 * If that is none, `why_none` says why. A bad setting is an error. */
bool allowed_gpus_find(const struct machine *machine, card_set *cards, struct error *why_none,
                       struct error *err);

/* Those among `cards` whose name has `type` in it, whatever the case and punctuation. */
card_set cards_of_type(const struct sample *sample, card_set cards, const char *type);

/* One GPU, by its index, its UUID or the start of that; none if there is no such. */
card_set card_by_name(const struct sample *sample, const char *name);
/* Adds the MIG instances of those that are partitioned. */
card_set cards_with_instances(const struct sample *sample, card_set cards);
/* Brings in what the hardware asks: several GPUs are never MIG instances, since a process can use
 * only one, and a lot in unified memory is host memory too. */
void demand_suit_hardware(struct demand *demand, const struct machine *machine);

/* A set of cards is kept as UUIDs with commas between, since indexes can change. */
char *cards_to_uuids(const struct sample *sample, card_set cards);
card_set cards_from_uuids(const struct sample *sample, const char *uuids);
