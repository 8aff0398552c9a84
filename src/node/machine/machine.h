/* This machine as one gpulot process sees it: its settings, its GPUs and their ledgers. */
#pragma once

#include "node/machine/drains.h"
#include "node/machine/ledgers.h"

void enclosure_free(struct enclosure *enclosure);

/* Where gpulot itself has claimed an allocation's GPUs, a file beside HTCondor's machine ad holds
 * the enclosure: its `gpu_mem_mib` and its UUIDs, one a line. */
#define SLOT_HOME ".gpulot"
#define GRANT_FILE "grant"

/* Takes `env` over. Starts nothing. Whatever the result, `machine` must be freed. */
bool machine_open(struct machine *machine, struct strings *env, struct error *err);
void machine_free(struct machine *machine);

/* Takes a new sample. Finding no GPU is no error. */
bool machine_look(struct machine *machine, struct error *err);
/* Whether the sample is now at most `age_ms` old, after a wait of at most `patience_ms`. */
bool machine_refresh(struct machine *machine, int64_t age_ms, int64_t patience_ms);

/* Has the next sample read the cards that the sampler has released, but for the drained ones unless
 * `with_drained`. It is for a command that shows the cards once. */
void machine_inspect(struct machine *machine, bool with_drained);
/* Tells the sampler that these GPUs are about to be used. If it has released one, whose figures may
 * thus be wrong, this returns false, and the next sample has the true ones. */
bool machine_want_cards(struct machine *machine, card_set cards);
/* Waits for that sample, if need be. */
bool machine_await_cards(struct machine *machine, struct error *err);
