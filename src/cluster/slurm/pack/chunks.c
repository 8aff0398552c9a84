#include "cluster/slurm/pack/chunks.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"

#define OWNER_PREFIX "by-"
#define LEFT "left"

enum {
    LONGEST_OWNER_BYTES = 100
};

static char *own_path(const struct chunks *chunks)
{
    return text_format("%s/" OWNER_PREFIX "%s", chunks->directory, chunks->owner);
}

static char *taker_path(const struct chunks *chunks, int64_t chunk, int64_t taker)
{
    return text_format("%s/%" PRId64 "-%" PRId64, chunks->directory, chunk, taker);
}

bool chunks_open(struct chunks *chunks, const struct round *round, const char *owner,
                 struct error *err)
{
    *chunks = (struct chunks){round_path(round, "chunks"), text_copy(owner), round_chunks(round)};
    chunks->views = allocate((size_t)chunks->count + 1, sizeof *chunks->views);
    AUTO_FREE char *path = own_path(chunks);
    return file_write(path, owner, strlen(owner), 0666, err);
}

void chunks_free(struct chunks *chunks)
{
    for (int64_t i = 0; i < chunks->count; i++)
        free(chunks->views[i].owner);
    free(chunks->views);
    strings_free(&chunks->scanned_owners);
    free(chunks->directory);
    free(chunks->owner);
}

static char *read_owner(const char *path, struct error *err)
{
    AUTO(buffer) name = {0};
    return file_read(path, LONGEST_OWNER_BYTES, &name, err) ? buffer_take(&name) : NULL;
}

/* Tries to make `owner`, whose name is in the file `own`, the chunk's next. Either way, its view
 * then names the winner. */
static bool link_next_owner(struct chunks *chunks, int64_t chunk, const char *own,
                            const char *owner, struct error *err)
{
    struct chunk_view *view = &chunks->views[chunk];
    AUTO_FREE char *path = taker_path(chunks, chunk, view->takers);
    int failure = link(own, path) < 0 ? errno : 0;
    /* On NFS, a link whose reply was lost fails although it was made. */
    text_replace(&view->owner, failure ? read_owner(path, err) : text_copy(owner));
    if (!view->owner) {
        errno = failure;
        return error_system(err, "cannot link %s", path);
    }
    view->takers++;
    return true;
}

static bool try_take(struct chunks *chunks, int64_t chunk, bool *won, struct error *err)
{
    AUTO_FREE char *own = own_path(chunks);
    if (!link_next_owner(chunks, chunk, own, chunks->owner, err))
        return false;
    *won = text_equal(chunks->views[chunk].owner, chunks->owner);
    return true;
}

/* Reads who the chunk's last owner is, unless its view has that. */
static bool find_owner(struct chunks *chunks, int64_t chunk, struct error *err)
{
    struct chunk_view *view = &chunks->views[chunk];
    if (view->owner)
        return true;
    AUTO_FREE char *path = taker_path(chunks, chunk, view->takers - 1);
    view->owner = read_owner(path, err);
    return view->owner;
}

static bool was_taken(const struct chunks *chunks, int64_t chunk)
{
    AUTO_FREE char *path = taker_path(chunks, chunk, 0);
    return file_exists(path);
}

/* A binary search: with a thousand allocations, trying each chunk would take a thousand links. */
static void skip_taken(struct chunks *chunks)
{
    for (int64_t end = chunks->count; chunks->first_new < end;) {
        int64_t middle = chunks->first_new + (end - chunks->first_new) / 2;
        if (chunks->views[middle].takers || was_taken(chunks, middle))
            chunks->first_new = middle + 1;
        else
            end = middle;
    }
}

bool chunks_take_new(struct chunks *chunks, int64_t *chunk, struct error *err)
{
    *chunk = NO_CHUNK;
    while (chunks->first_new < chunks->count) {
        bool won = false;
        if (!chunks->views[chunks->first_new].takers &&
            !try_take(chunks, chunks->first_new, &won, err))
            return false;
        if (won) {
            *chunk = chunks->first_new++;
            break;
        }
        chunks->first_new++;
        skip_taken(chunks);
    }
    return true;
}

bool chunks_finish(struct chunks *chunks, int64_t chunk, struct error *err)
{
    AUTO_FREE char *own = own_path(chunks);
    AUTO_FREE char *path = text_format("%s/%" PRId64 "-done", chunks->directory, chunk);
    chunks->views[chunk].done = true;
    return link(own, path) == 0 || errno == EEXIST || error_system(err, "cannot link %s", path);
}

bool chunks_leave(struct chunks *chunks, int64_t chunk, struct error *err)
{
    AUTO_FREE char *mark = text_format("%s/" LEFT "-%s", chunks->directory, chunks->owner);
    chunks->views[chunk].left = true;
    return (file_exists(mark) || file_write(mark, LEFT, strlen(LEFT), 0666, err)) &&
           link_next_owner(chunks, chunk, mark, LEFT, err);
}

bool chunks_any_still_left(struct chunks *chunks)
{
    AUTO(error) ignored = {0};
    for (int64_t i = 0; i < chunks->count; i++) {
        const struct chunk_view *view = &chunks->views[i];
        if (view->left && !view->done &&
            (!find_owner(chunks, i, &ignored) || text_equal(view->owner, LEFT)))
            return true;
    }
    return false;
}

void chunks_reconsider(struct chunks *chunks)
{
    for (int64_t i = 0; i < chunks->count; i++)
        chunks->views[i].left = false;
}

static void note_takers(struct chunk_view *view, int64_t takers)
{
    if (takers > view->takers) {
        view->takers = takers;
        text_replace(&view->owner, NULL);
    }
}

static bool is_open_elsewhere(const struct chunks *chunks, const struct chunk_view *view)
{
    return view->takers && !view->done && !view->left && !text_equal(view->owner, chunks->owner);
}

bool chunks_scan(struct chunks *chunks, int64_t *open, struct error *err)
{
    AUTO(strings) names = {0};
    if (!list_directory(chunks->directory, &names))
        return error_system(err, "cannot read %s", chunks->directory);
    strings_free(&chunks->scanned_owners);
    FOR_EACH(name, &names) {
        if (text_after(*name, OWNER_PREFIX))
            strings_add(&chunks->scanned_owners, text_after(*name, OWNER_PREFIX));
        char *rest = *name;
        int64_t chunk, taker;
        if (!text_to_integer(strsep(&rest, "-"), 0, chunks->count - 1, &chunk) || !rest)
            continue;
        chunks->views[chunk].done |= text_equal(rest, "done");
        if (text_to_integer(rest, 0, INT32_MAX, &taker))
            note_takers(&chunks->views[chunk], taker + 1);
    }
    *open = 0;
    for (int64_t i = 0; i < chunks->count; i++) {
        note_takers(&chunks->views[i], i < chunks->first_new); /* even if the listing is stale */
        *open += is_open_elsewhere(chunks, &chunks->views[i]);
    }
    return true;
}

static bool list_earlier_owners(const struct chunks *chunks, int64_t chunk, struct strings *owners,
                                struct error *err)
{
    for (int64_t taker = 0; taker < chunks->views[chunk].takers - 1; taker++) {
        AUTO_FREE char *path = taker_path(chunks, chunk, taker);
        char *owner = read_owner(path, err);
        if (!owner)
            return false;
        if (text_equal(owner, LEFT) || strings_contain(owners, owner))
            free(owner);
        else
            strings_take(owners, owner);
    }
    return true;
}

static enum phase phase_of_owner(const struct chunks *chunks, const struct allocations *allocations,
                                 const char *owner)
{
    if (text_equal(owner, LEFT))
        return ALLOCATION_ENDED;
    enum phase phase = allocations ? owner_phase(allocations, owner) : ALLOCATION_RUNNING;
    /* One that began after the scan may have been submitted after Slurm was asked. */
    return phase == ALLOCATION_RUNNING || strings_contain(&chunks->scanned_owners, owner)
               ? phase
               : ALLOCATION_RUNNING;
}

bool chunks_take_over(struct chunks *chunks, const struct allocations *allocations, int64_t *chunk,
                      struct strings *earlier_owners, bool *soon, struct error *err)
{
    *chunk = NO_CHUNK;
    *soon = false;
    for (int64_t i = 0; i < chunks->count; i++) {
        struct chunk_view *view = &chunks->views[i];
        if (!is_open_elsewhere(chunks, view))
            continue;
        if (!find_owner(chunks, i, err))
            return false;
        bool won = false;
        while (!won && phase_of_owner(chunks, allocations, view->owner) == ALLOCATION_ENDED)
            if (!try_take(chunks, i, &won, err))
                return false;
        if (won) {
            *chunk = i;
            return list_earlier_owners(chunks, i, earlier_owners, err);
        }
        *soon |= phase_of_owner(chunks, allocations, view->owner) == ALLOCATION_ENDING;
    }
    return true;
}

bool chunks_all_done(const struct chunks *chunks)
{
    for (int64_t i = 0; i < chunks->count; i++)
        if (!chunks->views[i].done)
            return false;
    return true;
}
