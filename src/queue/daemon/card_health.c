#include "queue/daemon/card_health.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/job/units.h"
#include "node/machine/allowed_gpus.h"

enum {
    FAILURES_IN_A_ROW = 3,
    QUICK_MS = 60000,
    OUTLIVES_BY_MS = 2000, /* beyond twice the slowest failure */
    FIRST_DRAIN_MS = 300000,
    LONGEST_DRAIN_MS = 24 * 3600 * 1000,
    MOST_RESULTS = 1024,
    SAMPLE_EVERY_MS = 5000,
};

/* The results of one batch's jobs on one card. */
struct batch_result {
    int64_t owner, batch;
    char uuid[GPU_TEXT_SIZE];
    int64_t failures;   /* quick ones, in a row */
    int64_t slowest_ms; /* of those */
    bool succeeded;     /* the latest job that counted was a success */
    bool suspect;       /* its latest failure has not been diagnosed yet */
    int64_t drain_ms;   /* how long it was last drained for */
    int64_t noted_ms;
};

/* The jobs of a personal daemon have no owner's uid. */
static int64_t uid_of(const struct card_health *health, int64_t owner)
{
    return health->queue->is_system ? owner : geteuid();
}

static struct batch_result *find(const struct card_health *health, int64_t owner, int64_t batch,
                                 const char *uuid)
{
    FOR_EACH(result, health)
        if (result->batch == batch && result->owner == owner && text_equal(result->uuid, uuid))
            return result;
    return NULL;
}

static struct batch_result *add(struct card_health *health, const struct attempt *attempt,
                                const char *uuid)
{
    struct batch_result *place = health->items;
    if (health->count < MOST_RESULTS)
        place = LIST_ADD(health);
    else
        FOR_EACH(result, health)
            place = result->noted_ms < place->noted_ms ? result : place;
    *place = (struct batch_result){attempt->owner, attempt->submitted_ms};
    snprintf(place->uuid, sizeof place->uuid, "%s", uuid);
    return place;
}

void health_note(struct card_health *health, const struct attempt *attempt,
                 const struct outcome *outcome)
{
    int64_t lasted_ms = outcome->ended_ms - outcome->started_ms;
    bool succeeded = outcome->state == JOB_DONE || (outcome->ended_ms && lasted_ms > QUICK_MS);
    /* One that never got to run its program, or ran out of GPU memory, says nothing of the card. */
    if (!succeeded && (outcome->state != JOB_FAILED || outcome->reason || outcome->hit_lot ||
                       outcome->card_full.needed_mib))
        return;
    FOR_EACH(gpu, &attempt->lot.gpus) {
        struct batch_result *result =
            find(health, attempt->owner, attempt->submitted_ms, gpu->uuid);
        if (!result)
            result = add(health, attempt, gpu->uuid);
        result->noted_ms = monotonic_ms();
        result->succeeded = succeeded;
        result->failures = succeeded ? 0 : result->failures + 1;
        result->slowest_ms = succeeded ? 0 : larger(result->slowest_ms, lasted_ms);
        result->drain_ms = succeeded ? 0 : result->drain_ms;
        result->suspect = result->failures >= FAILURES_IN_A_ROW;
    }
}

enum diagnosis {
    JOBS_AT_FAULT, /* also assumed when there is nothing to compare with */
    TOO_EARLY,
    CARD_AT_FAULT,
    CARD_WORKS,
};

static enum diagnosis evidence_from(const struct card_health *health,
                                    const struct batch_result *suspect,
                                    const struct attempt *attempt, const char *uuid)
{
    bool outlives = wall_ms() - attempt->started_ms > 2 * suspect->slowest_ms + OUTLIVES_BY_MS;
    if (text_equal(uuid, suspect->uuid))
        return outlives ? CARD_WORKS : JOBS_AT_FAULT;
    if (outlives)
        return CARD_AT_FAULT;
    const struct batch_result *there = find(health, suspect->owner, suspect->batch, uuid);
    return there && there->failures ? JOBS_AT_FAULT : TOO_EARLY;
}

static bool is_same_batch(const struct batch_result *a, const struct batch_result *b)
{
    return a != b && a->owner == b->owner && a->batch == b->batch;
}

static enum diagnosis diagnose(const struct card_health *health, const struct batch_result *suspect)
{
    int64_t diagnosis = JOBS_AT_FAULT;
    FOR_EACH(result, health)
        if (is_same_batch(result, suspect) && result->succeeded)
            diagnosis = CARD_AT_FAULT;
    FOR_EACH(attempt, &health->queue->attempts) {
        if (attempt->phase == CONCLUDED || attempt->owner != suspect->owner ||
            attempt->submitted_ms != suspect->batch)
            continue;
        FOR_EACH(gpu, &attempt->lot.gpus)
            diagnosis = larger(diagnosis, evidence_from(health, suspect, attempt, gpu->uuid));
    }
    return (enum diagnosis)diagnosis;
}

static const struct drain *failing_drain(const struct card_health *health,
                                         const struct batch_result *result)
{
    FOR_EACH(drain, &health->queue->machine.drains)
        if (drain->kind == DRAIN_FAILING && drain->uid == uid_of(health, result->owner) &&
            text_equal(drain->uuid, result->uuid))
            return drain;
    return NULL;
}

static void drain_card(const struct card_health *health, struct batch_result *result)
{
    if (failing_drain(health, result)) /* these jobs had started before the drain */
        return;
    result->drain_ms = smaller(larger(4 * result->drain_ms, FIRST_DRAIN_MS), LONGEST_DRAIN_MS);
    AUTO_FREE char *reason =
        text_format("%" PRId64 " jobs in a row failed on it at once, while their batch ran well "
                    "elsewhere; it is out for %s, or until gpulot undrain",
                    result->failures, duration_label(result->drain_ms / 1000).text);
    AUTO(error) ignored = {0};
    drain_for_failures(&health->queue->machine, result->uuid, uid_of(health, result->owner),
                       wall_ms() + result->drain_ms, reason, &ignored);
}

/* The batch now fails wherever it runs, so the other cards that it caused to be drained are fine.
 */
static void undrain_others(struct card_health *health, const struct batch_result *suspect)
{
    AUTO(error) ignored = {0};
    FOR_EACH(result, health) {
        if (!is_same_batch(result, suspect) || !result->drain_ms)
            continue;
        const struct drain *drain = failing_drain(health, result);
        if (drain)
            drain_remove(drain, &ignored);
        result->drain_ms = 0;
    }
}

void health_check_suspects(struct card_health *health)
{
    FOR_EACH(result, health) {
        if (!result->suspect)
            continue;
        enum diagnosis diagnosis = diagnose(health, result);
        result->suspect = diagnosis == TOO_EARLY;
        drains_read(&health->queue->machine);
        if (diagnosis == CARD_AT_FAULT)
            drain_card(health, result);
        else if (diagnosis == JOBS_AT_FAULT && !failing_drain(health, result))
            undrain_others(health, result);
    }
}

void health_narrow(const struct card_health *health, int64_t owner, struct demand *demand)
{
    FOR_EACH(result, health)
        if (result->suspect && result->owner == owner)
            demand->allowed &= ~cards_from_uuids(&health->queue->machine.sample, result->uuid);
    /* On a drained machine even a job that needs no GPU must wait, so give it a demand that never
     * fits. */
    if (!drains_restrict_demand(&health->queue->machine, uid_of(health, owner), demand))
        *demand = (struct demand){.gpus = 1};
}

char *health_explain(const struct card_health *health, int64_t owner, const struct demand *demand)
{
    return drains_explain(&health->queue->machine, uid_of(health, owner), *demand);
}

int64_t health_keep_sampling(struct card_health *health)
{
    bool uses_gpus = false;
    FOR_EACH(attempt, &health->queue->attempts)
        uses_gpus |=
            health->queue->is_system && attempt->phase != CONCLUDED && attempt->demand.gpus;
    if (!uses_gpus)
        return NO_DEADLINE;
    machine_refresh(&health->queue->machine, SAMPLE_EVERY_MS / 2, 0);
    return monotonic_ms() + SAMPLE_EVERY_MS;
}

void card_health_free(struct card_health *health)
{
    free(health->items);
}
