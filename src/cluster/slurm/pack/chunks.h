/* Allocations take a round's tasks in chunks. Each writes its owner's name in a file, and takes a
 * chunk by linking that file to the chunk's name, which only one can do:
 *
 *     chunks/by-OWNER    the owner's name
 *     chunks/left-OWNER  the word "left", with which it gives up a chunk that it cannot finish
 *     chunks/K-0         chunk K was taken; chunks are first taken in order
 *     chunks/K-1, ...    it was left, or taken over when left or when its owner had ended
 *     chunks/K-done      all its tasks have a result
 *
 * Nothing is ever removed or renamed, so a stale view costs a failed link() and no more. */
#pragma once

#include "cluster/slurm/pack/allocations.h"

/* What this allocation knows of one chunk. */
struct chunk_view {
    int64_t takers; /* how many owners it has had */
    char *owner;    /* the last of them, once it has been read */
    bool done;
    bool left; /* by this allocation, which will not take it again */
};

struct chunks {
    char *directory, *owner;
    int64_t count;
    int64_t first_new; /* all before this one have been taken */
    struct chunk_view *views;
    struct strings scanned_owners; /* all that there were at the last chunks_scan() */
};

enum {
    NO_CHUNK = -1
};

bool chunks_open(struct chunks *chunks, const struct round *round, const char *owner,
                 struct error *err);
void chunks_free(struct chunks *chunks);

/* Takes a chunk that has never had an owner. Sets `*chunk` to it, or to NO_CHUNK. */
bool chunks_take_new(struct chunks *chunks, int64_t *chunk, struct error *err);
/* Marks a chunk as done. */
bool chunks_finish(struct chunks *chunks, int64_t chunk, struct error *err);

/* Gives up a chunk whose remaining tasks do not fit here, so that any other may take it at once. */
bool chunks_leave(struct chunks *chunks, int64_t chunk, struct error *err);
/* Whether a chunk that we left was unfinished, and had no owner, at the last chunks_scan(). */
bool chunks_any_still_left(struct chunks *chunks);
/* Lets chunks_take_over() take those that we left. */
void chunks_reconsider(struct chunks *chunks);

/* Reads the directory, and sets `*open` to the number of unfinished chunks that we might take over.
 */
bool chunks_scan(struct chunks *chunks, int64_t *open, struct error *err);
/* Takes an unfinished chunk that was left, or whose owner has ended, and lists its earlier owners.
 * If there is none, `*chunk` is NO_CHUNK and `*soon` says whether such an owner is about to end.
 * `allocations` must be from after the last chunks_scan(), or NULL if Slurm did not answer. */
bool chunks_take_over(struct chunks *chunks, const struct allocations *allocations, int64_t *chunk,
                      struct strings *earlier_owners, bool *soon, struct error *err);
/* Whether every chunk was done at the last chunks_scan(). */
bool chunks_all_done(const struct chunks *chunks);
