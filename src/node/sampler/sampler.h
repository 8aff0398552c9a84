/* NVML is slow to start and can hang for good, so one process for each user calls it, when asked,
 * and publishes what it finds in a shared file. Any reader starts that process, or replaces it.
 *
 * An open card cannot be reset, so the sampler releases a card that is drained, lost or idle. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "nvidia/gpu.h"

/* The sampler's name among processes. */
#define SAMPLER_NAME "gpulot-sampler"

struct sampler {
    struct page *page; /* NULL until opened */
    int fd;
    char *path;
    /* If set, it is called in place of starting the sampler: one inside a fence would be blind. */
    bool (*delegate)(void);
    bool has_spawned; /* this process has tried to start a sampler */
    bool is_nameless; /* its file was unlinked on purpose, and its sampler is a child */
};

bool sampler_open(struct sampler *sampler, const char *path, struct error *err);
void sampler_free(struct sampler *sampler);

/* Asks for a new sample unless the last one was taken since `since_us`, and waits for it for up to
 * `patience_ms`. Returns whether it came. Either way, `sample` is the newest there is. */
bool sampler_read(struct sampler *sampler, int64_t since_us, int64_t patience_ms,
                  struct sample *sample);
/* Has the sampler exit now, and not when it has been idle. A reader would start another. */
void sampler_dismiss(struct sampler *sampler);
/* An empty one that dirties no memory for GPUs that do not exist. */
struct sample *sample_new(void);
void sample_free(struct sample *sample);

/* Has the next sample ask about a card that hung, and not wait for its time. */
void sampler_retry_card(struct sampler *sampler, size_t card);
/* Has the samples of the next two seconds read this card or MIG instance, even if it is drained,
 * and keeps it from counting as idle. Does nothing if the sampler is not open. */
void sampler_want_gpu(struct sampler *sampler, const char *uuid);
/* Has the next sample read these cards, a bit for each index, and release them again if it would.
 */
void sampler_inspect(struct sampler *sampler, uint64_t cards);

/* Has the samples of the next few seconds include temperature and power, which no start needs. */
void sampler_want_sensors(struct sampler *sampler);

/* The driver tells of an Xid once, so what is to come of it is for this to keep. */
typedef void xid_handler(const char *sampler_path, const char *uuid, int xid);

struct sampler_hooks {
    xid_handler *on_fatal_xid;
    /* Returns a bit for each card that is drained. May be NULL. */
    uint64_t (*find_drained)(const void *context, const struct sample *sample);
    const void *context;
};

/* The sampler process itself. Returns when nobody has asked for a while. */
void sampler_serve(struct sampler *sampler, const struct sampler_hooks *hooks);
