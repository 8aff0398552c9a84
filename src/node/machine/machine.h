/* This machine as one gpulot process sees it: its settings, its GPUs and their ledgers. */
#pragma once

#include "node/machine/drains.h"
#include "node/machine/ledgers.h"

void enclosure_free(struct enclosure *enclosure);

/* When gpulot has claimed GPU memory for an HTCondor job, this file beside the machine ad describes
 * the enclosure: `gpu_mem_mib` and then the UUIDs, one per line. */
#define SLOT_HOME ".gpulot"
#define GRANT_FILE "grant"

/* Loads the settings and finds the user's directories. Takes ownership of `env`, and starts no
 * process. Free `machine` even after a failure. */
bool machine_open(struct machine *machine, struct strings *env, struct error *err);
void machine_free(struct machine *machine);

/* Updates `machine->sample`, waiting up to a minute for the driver. Finding no GPU is not an
 * error. */
bool machine_take_sample(struct machine *machine, struct error *err);
/* Tries to get a sample at most `age_ms` old. False if none comes within `timeout_ms`. */
bool machine_refresh(struct machine *machine, int64_t age_ms, int64_t timeout_ms);

/* Makes the next sample read even the cards that the sampler has released, and the drained ones too
 * if `with_drained`. For commands that show the cards once. */
void machine_inspect(struct machine *machine, bool with_drained);
/* Tells the sampler that these GPUs are about to be used. Returns false if it had released one,
 * whose figures may then be stale until the next sample. */
bool machine_want_cards(struct machine *machine, card_set cards);
/* Waits for that next sample, if one is needed. */
bool machine_await_cards(struct machine *machine, struct error *err);
