/* Numbers kept as byte-range locks, which the kernel drops when their last holder dies.
 *
 * A file's 63-bit range is cut into cells, and the length of the lock at a cell's start, less one,
 * is the number in it. The upper half of each cell stays empty, since one holder's adjacent locks
 * would merge.
 *
 *     offset = layout version (3 bits) | column (4) | slot (12) | 0 (44)
 *
 * The MIG instances of a card share its node, and each has a sixteenth of the slots.
 */
#pragma once

#include "base/memory.h"

enum {
    SLOTS = 1 << 12,
    INSTANCE_SLOTS = SLOTS / 16
};
#define LARGEST_CELL_VALUE ((INT64_C(1) << 43) - 1)

/* Layout version 1. A new field takes a spare column; any other change takes a new version. */
enum column {
    /* A claim. Whoever has the slot's CLAIM_AMOUNT owns the slot. */
    CLAIM_AMOUNT = 0,
    CLAIM_USED = 1,
    CLAIM_PID = 2,
    CLAIM_UID = 3,
    CLAIM_MANAGED = 4, /* on a card: the part of CLAIM_USED that is managed memory; may be empty */
    CARD_IN_USE = 4,   /* on the host: see claim_announce_card() */
    CLAIM_WANTS = 5,   /* these two: see growth.h */
    CLAIM_STARTED = 6,
    CLAIM_ENDS = 7, /* at the latest, in ms on the monotonic clock; empty without a time limit */
    /* A ticket. Whoever has the slot's TICKET_SINCE owns the slot. */
    TICKET_SINCE = 8,
    TICKET_GPUS = 9,
    TICKET_HOST = 10,
    TICKET_LOW_MINORS = 11,
    TICKET_HIGH_MINORS = 12,
    TICKET_RENEWED = 13,
    TICKET_LASTS = 14,
    TICKET_MAX_PER_GPU = 15,
};

struct cell {
    int64_t slot, value;
};

struct cells {
    LIST(struct cell);
};

/* Fails with EAGAIN or EACCES if another open file description has the cell. */
bool cell_write(int fd, enum column column, int64_t slot, int64_t value);
/* Holds the cell with the value 0, together with any others who do the same. */
bool cell_share(int fd, enum column column, int64_t slot);
/* These see what other descriptions than `fd` hold. An empty cell is -1. */
int64_t cell_read(int fd, enum column column, int64_t slot);
bool column_read(int fd, enum column column, struct cells *cells);
/* The same, for the slots from `first` up to `end`. */
bool column_read_part(int fd, enum column column, int64_t first, int64_t end, struct cells *cells);
bool later_layout_in_use(int fd);

/* Empties all the cells of this description, for every process that shares it. */
void cells_release(int fd);
void cells_free(struct cells *cells);

/* Memory and a count (of CPUs or GPUs) in one cell. */
struct amount {
    int64_t mib;
    int64_t count;
    bool whole;
};

int64_t amount_encode(struct amount amount);
struct amount amount_decode(int64_t value);
