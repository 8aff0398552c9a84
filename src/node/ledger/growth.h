/* Claims that change size, and those that wait to.
 *
 * A claim grows as it was made: it is written larger, all are counted, and it is taken back if the
 * sum is over. One that finds no room says what it wants, which every planner counts as taken.
 * When all the claims on a card wait, each works out from the same cells which one gives way, so
 * users who share nothing but the card still agree. */
#pragma once

#include "node/ledger/ledger.h"

/* For a shared claim on a GPU. Unless it returns true, the claim has `from_mib` still. */
bool claim_enlarge(const struct ledger *ledger, const struct claim *claim, int64_t from_mib,
                   int64_t to_mib, int64_t limit_mib);
void claim_reduce(const struct claim *claim, int64_t to_mib);

/* Zeroed, a claim wants nothing. */
struct want {
    int64_t mib;        /* in all */
    bool blocked;       /* its job has tried all else, and waits */
    bool fits_here;     /* it is another of its cards that has no room */
    bool may_requeue;   /* so it gives way before one that would fail */
    int64_t started_ms; /* on the monotonic clock; of two, the younger gives way */
};

void claim_want(const struct claim *claim, struct want want);
bool ledger_has_wants(const struct ledger *ledger);
/* Raises `mib[i]` to what claim i wants. */
void ledger_add_wants(const struct ledger *ledger, const struct entries *claims, int64_t *mib);

struct claimant {
    int64_t slot, pid;
    int64_t mib;
    struct want want;
};

struct claimants {
    LIST(struct claimant);
};

void claimants_read(const struct ledger *ledger, const struct entries *claims,
                    struct claimants *claimants);
void claimants_free(struct claimants *claimants);
/* The one that must give way if the claims may come to `limit_mib`; NULL while any can go on. */
const struct claimant *who_gives_way(const struct claimants *claimants, int64_t limit_mib);
