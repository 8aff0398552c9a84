/* Each run of an allocation writes one log, and nobody else writes to it. It has a line for each
 * start and each end of a task, with tabs between the fields:
 *
 *     TASK  KEY  STATE  JOB-ID  SECONDS  PEAK-MIB  SCRIPT  LOG  REASON
 *
 * A line that lacks its end was cut short by a crash, or is still on its way, and does not count.
 */
#pragma once

#include "cluster/slurm/pack/round.h"
#include "core/job/state.h"

struct result {
    int64_t task;
    uint64_t key;
    int64_t state;
    int64_t id, seconds, peak_mib;
    const char *script, *log, *reason;
};

struct result_log {
    char *path; /* NULL until opened */
    int fd;
    bool unsynced;
};

bool result_log_open(struct result_log *log, const struct round *round, const char *owner,
                     struct error *err);
bool result_log_add(struct result_log *log, const struct result *result, struct error *err);
/* Returns once all that was added is on disk, or on the file server. */
bool result_log_sync(struct result_log *log, struct error *err);
void result_log_free(struct result_log *log);

/* These call `visit` for each line of one owner's log, or of all the round's logs. The result's
 * strings are safe to print, and valid until `visit` returns. */
typedef void result_visitor(const struct result *result, const char *owner, void *context);
bool results_of_owner(const char *round_path, const char *owner, result_visitor *visit,
                      void *context, struct error *err);
bool results_of_round(const char *round_path, result_visitor *visit, void *context,
                      struct error *err);
