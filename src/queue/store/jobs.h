/* The rows of the store, as structs. */
#pragma once

#include "core/job/attempt.h"
#include "queue/protocol/protocol.h"
#include "queue/store/conditions.h"
#include "queue/store/store.h"

/* The numbers of this enum are in the store. */
enum blocked {
    NOT_BLOCKED = 0,
    BLOCKED_BY_JOBS = 1,
    BLOCKED_UNTIL_TIME = 2
};

/* These are bits, and in the store too. */
enum memory_trouble {
    TROUBLE_HIT_LOT = 1,   /* the cap refused it memory, or the watchdog ended it */
    TROUBLE_CARD_FULL = 2, /* the driver refused it memory inside its lot */
};

struct job {
    int64_t id;
    int64_t lane;
    int64_t state;
    int64_t blocked;
    int64_t rank; /* minus its priority, so that one ascending index gives the order */
    int64_t time_seconds;
    int64_t retries, retries_left;
    int64_t attempt; /* how many have begun */
    int64_t begin_ms, started_ms;
    int64_t ender; /* who has asked for it to end */
    int64_t reported;
    int64_t hit_lot; /* a set of enum memory_trouble */
    int64_t spec;
    int64_t array_id, array_index;
    int64_t submitted_ms;
    char *gpus;
    char *fence; /* in place of the spec's, after a retry */
    struct outcome outcome;
    char *name;
    int64_t owner; /* its user's uid in the system daemon, and otherwise 0 */
    int64_t batch; /* the id of the first job of its submit; a batch's ids follow one another */
};

void job_insert(struct store *store, const struct job *job);
/* Leaves a zeroed `job` alone if there is none. */
bool job_load(struct store *store, int64_t id, struct job *job);
void job_save(struct store *store, const struct job *job);
void job_free(struct job *job);
int64_t last_job_id(struct store *store);

struct lane {
    int64_t id;
    int64_t gpus, gpu_mem_mib, cpus, mem_mib;
    int64_t array_id, at_once; /* of an array with a % limit; otherwise 0 */
    char *allowed;
    int64_t head_rank, head_job;
    int64_t owner;
    int64_t max_per_gpu;
    int64_t kind; /* 0 unless its lots are automatic: see queue/daemon/auto_sizes.h */
};

/* The id of the lane with these members, but for its id and head. It is made if need be. */
int64_t lane_find(struct store *store, const struct lane *lane);
void lane_load(struct store *store, int64_t id, struct lane *lane);
/* Replaces `lane` with its owner's lane whose first ready job comes next. With no id, it is before
 * them all. */
bool lane_next(struct store *store, struct lane *lane);
/* Puts the ready job with the shortest time limit in place of its head, if any has a limit. */
bool lane_skip_to_shortest(struct store *store, struct lane *lane);
void lane_free(struct lane *lane);

struct request job_request(const struct job *job, const struct lane *lane);

/* A dependency, with its names resolved when it was submitted. */
struct condition {
    int64_t kind;
    int64_t delay_seconds;
    struct id_ranges jobs;
};

/* What the daemon works out from a spec, once. */
struct resolved_spec {
    struct {
        LIST(struct condition);
    } conditions;
    int64_t any_one;
    struct array_shape array;
    struct hooks hooks;
    struct id_range batch; /* if there is a hook for it */
};

int64_t context_save(struct store *store, const struct context *context);
int64_t spec_save(struct store *store, int64_t context, const struct resolved_spec *resolved,
                  const struct buffer *packed_spec);
void resolved_spec_load(struct store *store, int64_t spec, struct resolved_spec *resolved);
void resolved_spec_free(struct resolved_spec *resolved);

/* Reads what was submitted, into zeroed structs. False if the row is missing or cannot be read. */
bool spec_load(struct store *store, int64_t id, struct job_spec *spec, struct context *context,
               struct resolved_spec *resolved);
