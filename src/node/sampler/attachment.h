/* Which cards the sampler's NVML has attached, and so keeps open.
 *
 * A card stays attached while a reader wants it. One that is neither drained nor lost also stays
 * until it has been unused for a while. NVML cannot detach one card, so to release any, it is shut
 * down and started again with none attached. */
#pragma once

#include "node/sampler/page.h"
#include "nvidia/query.h"

/* Set the first two members, and leave the rest zero. */
struct attachment {
    struct page *page;
    struct sample *sample; /* the sampler's own */
    struct nvidia *nvidia; /* NULL if there is no driver; the sample then has no cards */
    bool cannot_release;   /* this NVML does not start without attaching every card */
    uint64_t drained;      /* a bit for each card */
    int64_t used_ms[MOST_GPUS];
    int64_t retry_lost_ms[MOST_GPUS];
};

/* Starts NVML, and sets the sample's list of cards. With the `last` sample of an earlier sampler,
 * which may be NULL, it can leave the drained and hung cards closed from the start. */
void attachment_open(struct attachment *attachment, const struct sample *last);

void attachment_note_drained(struct attachment *attachment, uint64_t cards);
void attachment_note_use(struct attachment *attachment, size_t card);
/* Call it when a card that was lost has been read again, and still is. */
void attachment_note_still_lost(struct attachment *attachment, size_t card);

/* Whether the driver has hung on the card so recently that it must not be asked about it. */
bool attachment_is_hung(const struct attachment *attachment, size_t card);
/* Whether the next sample is to read the card, which attaches it. */
bool attachment_should_read(const struct attachment *attachment, size_t card);

/* Whether some card is attached that should not be. */
bool attachment_has_unneeded(const struct attachment *attachment);
/* False if cards have come or gone, or NVML does not start again. The sample is then empty, as
 * after attachment_open(), and has to be taken anew. */
bool attachment_release_unneeded(struct attachment *attachment);
