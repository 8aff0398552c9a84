/* The files in attempts/, which keep a job from running twice. Each is made once, by link().
 *
 *     KEY.N            the job's Nth attempt is in some host's queue: struct spread_claim
 *     KEY.N.end        that queue says that it has ended: struct spread_result
 *     KEY.N.assumed    the user says so, of a host that cannot be asked
 *
 * A job is held in the queue until its claim is made, and attempt N + 1 is handed out only after
 * attempt N has one of the other two files. No time-out ever ends an attempt. */
#pragma once

#include <inttypes.h>

#include "cluster/ssh/directory.h"

#define ATTEMPT_NAME_FORMAT "%016" PRIx64 ".%" PRId64
#define END_SUFFIX ".end"
#define ASSUMED_SUFFIX ".assumed"

struct spread_claim {
    char *host;               /* as the user named it */
    char *queue;              /* its state directory, which no other host has */
    int64_t id, submitted_ms; /* of the job in that queue */
};

struct spread_result {
    int64_t state; /* JOB_PENDING if it was taken out of the queue before it began */
    int64_t exit_code;
    char *reason, *log;
};

extern const struct field spread_claim_fields[], spread_result_fields[];

void spread_claim_free(struct spread_claim *claim);
void spread_result_free(struct spread_result *result);

/* An attempt, and which of its files exist. */
struct attempt_entry {
    int64_t key, number;
    bool has_ended, is_assumed_ended;
};

struct attempt_entries {
    LIST(struct attempt_entry);
};
DEFINE_LIST_FREE(attempt_entries);

/* Reads "KEY.N" at the start of `text`. Returns what follows, or NULL if it is something else. */
const char *attempt_name_parse(const char *text, struct attempt_entry *attempt);
char *attempt_name(const struct attempt_entry *attempt);
/* `run` is the directory of any run of the batch, which need no longer exist. */
char *attempt_path(const char *run, const struct attempt_entry *attempt, const char *suffix);

/* Lists the attempts of all runs, in the order of their keys and numbers. */
bool attempts_list(const char *run, struct attempt_entries *attempts, struct error *err);
/* The job's last attempt in such a list, or NULL. */
const struct attempt_entry *attempts_latest(const struct attempt_entries *attempts, int64_t key);

/* Makes one of the attempt's files from `object`, unless it exists. */
enum publish_result attempt_publish(const char *run, const struct attempt_entry *attempt,
                                    const char *suffix, const struct field *fields,
                                    const void *object, struct error *err);
