/* Claims on a GPU, or on the host's CPUs and memory, kept as locks on a device node. Everyone who
 * can use a GPU can open its node, so users who share nothing else see each other's claims.
 *
 * There is no mutex, since a stopped holder would block everyone. A claimant places its claim and
 * then counts: of two that collide, at least one sees the other and withdraws. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "node/ledger/cell.h"

struct ledger {
    char *path; /* NULL until opened */
    int fd;     /* for counting; while it is open, the card cannot be reset */
    int64_t first_slot, slots;
    bool closes_in_child; /* see node_close_in_child() */
};

/* Where the node is missing, has no driver or takes no locks, a file that all users share stands in
 * for it. */
bool ledger_open_node(struct ledger *ledger, const char *node, struct error *err);
/* A ledger for one user's own purposes, in a file that is made if need be. */
bool ledger_open_private(struct ledger *ledger, const char *path, struct error *err);
/* The ledger that has this `path` in another process. */
bool ledger_open_again(struct ledger *ledger, const char *path, struct error *err);
/* Makes it the ledger of one MIG instance. The card's own ledger sees the claims on them all. */
void ledger_narrow(struct ledger *ledger, int64_t instance_id);
void ledger_free(struct ledger *ledger);

struct entry {
    int64_t slot;
    struct amount amount;
};

struct entries {
    LIST(struct entry);
};

bool ledger_read(const struct ledger *ledger, struct entries *entries, struct error *err);
void entries_free(struct entries *entries);

/* Each is -1 for the moment between a claim and its signing. */
struct signature {
    int64_t uid, pid;
};

struct signature ledger_signature(const struct ledger *ledger, const struct entry *entry);

/* A claim lasts until it is released or the last process with `fd` is gone. */
struct claim {
    int64_t fd;
    int64_t slot;
};

enum claim_result {
    CLAIM_MADE,
    CLAIM_NO_ROOM,
    CLAIM_FAILED
};

/* Holds nothing unless the result is CLAIM_MADE, in which case all claims together are within
 * `limit`, and a whole claim is alone. */
enum claim_result ledger_claim(const struct ledger *ledger, struct amount amount,
                               struct amount limit, struct claim *claim, struct error *err);
/* The same count, for a claim that has been written in place. Only what `amount` has is counted. */
bool ledger_is_within(const struct ledger *ledger, struct amount amount, struct amount limit);
/* Names the calling process as the one whose descendants use the claim. */
void claim_sign(const struct claim *claim);
void claim_sign_for(const struct claim *claim, pid_t user);
void claim_report_use(const struct claim *claim, int64_t used_mib);
void claim_release(const struct claim *claim);
/* The same, but the descriptor is closed in the way that the ledger's own would be. */
void ledger_withdraw(const struct ledger *ledger, const struct claim *claim);

/* Notes beside a claim on the host that its job has the card with this minor number, so that others
 * can tell which cards are in use without opening them. It is only a hint: a claim on a card is
 * always checked against that card's own ledger. */
void claim_announce_card(const struct claim *host_claim, int64_t minor);
/* The cards that have been announced so, as the bits that announced_bit() gives. */
uint64_t ledger_announced_cards(const struct ledger *host);

static inline uint64_t announced_bit(int64_t minor)
{
    return UINT64_C(1) << minor % 64;
}

/* Opens the ledger anew and writes `value` in a free one of the first `slots` cells of `column`. */
enum claim_result ledger_take_slot(const struct ledger *ledger, enum column column, int64_t slots,
                                   int64_t value, struct claim *claim, struct error *err);
