/* Allocations take a round's tasks in chunks. Each writes its owner's name in a file, and takes a
 * chunk by linking that file to the chunk's name, which only one can do:
 *
 *     chunks/by-OWNER    the owner's name
 *     chunks/K-0         chunk K was taken; chunks are first taken in order
 *     chunks/K-1, ...    it was taken back, each time from an owner that had ended
 *     chunks/K-done      all its tasks have a result
 *
 * Nothing is ever removed or renamed, so a stale view costs a failed link() and no more. */
#pragma once

#include "cluster/slurm/pack/allocations.h"

struct chunk_view {
    int64_t takers; /* so far */
    char *owner;    /* the last of them, once it has been read */
    bool done;
};

struct chunks {
    char *directory, *owner;
    int64_t count;
    int64_t first_new; /* all before this one have been taken */
    struct chunk_view *views;
};

enum {
    NO_CHUNK = -1
};

bool chunks_open(struct chunks *chunks, const struct round *round, const char *owner,
                 struct error *err);
void chunks_free(struct chunks *chunks);

/* Takes one that nobody has had. */
bool chunks_take_new(struct chunks *chunks, int64_t *chunk, struct error *err);
bool chunks_finish(struct chunks *chunks, int64_t chunk, struct error *err);

/* Brings the views up to date, and counts the chunks that others took and have not finished. */
bool chunks_scan(struct chunks *chunks, int64_t *open, struct error *err);
/* Takes one of those whose owner has ended, and lists its earlier owners. With none to take,
 * `*soon` tells whether an owner is about to end. */
bool chunks_take_over(struct chunks *chunks, const struct allocations *allocations, int64_t *chunk,
                      struct strings *earlier_owners, bool *soon, struct error *err);
/* As of the last survey. */
bool chunks_all_done(const struct chunks *chunks);
