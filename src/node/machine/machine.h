/* This machine as one gpulot process sees it: its settings, its GPUs and their ledgers. */
#pragma once

#include "core/plan/plan.h"
#include "node/ledger/ledger.h"
#include "node/machine/drains.h"
#include "node/machine/home.h"
#include "node/machine/scheduler.h"
#include "node/machine/settings.h"
#include "node/sampler/sampler.h"

/* Inside a job, that job's lot is all that there is to hand out. */
struct enclosure {
    char *ledger_prefix; /* NULL outside a job */
    struct strings uuids;
    int64_t gpu_mem_mib; /* 0 for whole cards */
};

void enclosure_free(struct enclosure *enclosure);

/* Where gpulot itself has claimed an allocation's GPUs, a file beside HTCondor's machine ad holds
 * the enclosure: its `gpu_mem_mib` and its UUIDs, one a line. */
#define SLOT_HOME ".gpulot"
#define GRANT_FILE "grant"

struct machine {
    struct strings env;
    struct settings settings;
    struct allocation allocation;
    struct home home;
    struct enclosure enclosure;
    char *sampler_path;
    struct sampler sampler;
    struct sample sample; /* empty until machine_look() or machine_refresh() */
    int64_t fresh_ms;     /* machine_look() makes do with a sample this old */
    int64_t woken_us;     /* but no sample from before this, when a released card was last wanted */
    /* For the daemon. A card's node is then opened only if the driver has just answered, and is
     * closed by a child process. */
    bool must_not_block;
    card_set inspected; /* by machine_inspect() */
    struct {
        uint64_t cards; /* see ledger_announced_cards() */
        int64_t due_ms;
    } announced;
    struct ledger host;
    struct ledger cards[MOST_CARDS];
    struct {
        int64_t minor, instance;
    } opened_for[MOST_CARDS];
    struct drains drains; /* as of the last survey */
};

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

/* The rest is in ledgers.c. These open a ledger on first use, and return NULL, with `err`, if they
 * cannot. */
const struct ledger *machine_host_ledger(struct machine *machine, struct error *err);
const struct ledger *machine_ledger_for_claim(struct machine *machine, size_t card,
                                              struct error *err);
/* The same, for reading alone. A card that is released, and that no job has announced, stays
 * closed: its ledger is an empty one. */
const struct ledger *machine_card_ledger(struct machine *machine, size_t card, struct error *err);

/* An open node blocks its card's reset, so a process that goes on living calls one of these two. */
void machine_close_cards(struct machine *machine);
/* Closes the cards that machine_card_ledger() would not open now. Returns whether any stay open, in
 * which case it is to be called again within a second. */
bool machine_close_unused_cards(struct machine *machine);
