/* How far a round has come, from its result logs and from Slurm. */
#pragma once

#include "cluster/slurm/pack/allocations.h"
#include "cluster/slurm/pack/results.h"

struct failure {
    int64_t task, state;
    char *script, *log, *reason;
};

struct tally {
    struct roster roster;
    int64_t total;                   /* with those that earlier rounds did */
    int64_t counts[JOB_STATE_COUNT]; /* likewise */
    struct {
        LIST(struct failure);
    } failures;
    /* For each entry of the roster: */
    struct share {
        int64_t running, finished;
    } * shares;
};

/* Replaces `tally`. */
bool tally_take(struct tally *tally, const struct round *round, struct error *err);
void tally_free(struct tally *tally);
