/* The rules of `gpulot update` that hold for a queued job and for a `gpulot run` alike. */
#pragma once

#include "core/job/outcome.h"
#include "node/machine/update_room.h"

/* Applies `changes`, which are UNSET where there is none, and adds to the time limit. A job that
 * gains its first GPU gets `default_gpu_mem_mib`. */
bool update_change_request(struct request *request, const struct request *changes,
                           int64_t add_seconds, int64_t default_gpu_mem_mib, struct error *err);
/* Fails if no running job with this outcome could be changed so, whatever room there is. Sets the
 * change's `ran_ms`. */
bool update_check_running(const struct machine *machine, const struct outcome *outcome,
                          struct running_change *change, struct error *err);
/* "job 7 goes on with 2 GiB on one GPU and no time limit" */
char *update_describe_result(int64_t id, const struct request *request);
