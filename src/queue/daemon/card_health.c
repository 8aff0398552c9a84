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
    MOST_STANDINGS = 1024,
    LISTEN_MS = 5000,
};

/* How one batch has fared on one card. */
struct standing {
    int64_t owner, batch;
    char uuid[GPU_TEXT_SIZE];
    int64_t failures;   /* quick ones, in a row */
    int64_t slowest_ms; /* of those */
    bool succeeded;     /* the last job that told anything did */
    bool suspect;       /* it has yet to be judged on its last failure */
    int64_t drain_ms;   /* how long it was last drained for */
    int64_t noted_ms;
};

/* The jobs of a personal daemon have no owner's uid. */
static int64_t uid_of(const struct card_health *health, int64_t owner)
{
    return health->queue->is_system ? owner : geteuid();
}

static struct standing *find(const struct card_health *health, int64_t owner, int64_t batch,
                             const char *uuid)
{
    FOR_EACH(standing, health)
        if (standing->batch == batch && standing->owner == owner &&
            text_equal(standing->uuid, uuid))
            return standing;
    return NULL;
}

static struct standing *add(struct card_health *health, const struct attempt *attempt,
                            const char *uuid)
{
    struct standing *place = health->items;
    if (health->count < MOST_STANDINGS)
        place = LIST_ADD(health);
    else
        FOR_EACH(standing, health)
            place = standing->noted_ms < place->noted_ms ? standing : place;
    *place = (struct standing){attempt->owner, attempt->submitted_ms};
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
        struct standing *standing = find(health, attempt->owner, attempt->submitted_ms, gpu->uuid);
        if (!standing)
            standing = add(health, attempt, gpu->uuid);
        standing->noted_ms = monotonic_ms();
        standing->succeeded = succeeded;
        standing->failures = succeeded ? 0 : standing->failures + 1;
        standing->slowest_ms = succeeded ? 0 : larger(standing->slowest_ms, lasted_ms);
        standing->drain_ms = succeeded ? 0 : standing->drain_ms;
        standing->suspect = standing->failures >= FAILURES_IN_A_ROW;
    }
}

enum verdict {
    JOBS_AT_FAULT, /* or so it must be taken, with nothing to compare */
    TOO_EARLY,
    CARD_AT_FAULT,
    CARD_WORKS,
};

static enum verdict testimony(const struct card_health *health, const struct standing *suspect,
                              const struct attempt *attempt, const char *uuid)
{
    bool outlives = wall_ms() - attempt->started_ms > 2 * suspect->slowest_ms + OUTLIVES_BY_MS;
    if (text_equal(uuid, suspect->uuid))
        return outlives ? CARD_WORKS : JOBS_AT_FAULT;
    if (outlives)
        return CARD_AT_FAULT;
    const struct standing *there = find(health, suspect->owner, suspect->batch, uuid);
    return there && there->failures ? JOBS_AT_FAULT : TOO_EARLY;
}

static bool is_sibling(const struct standing *a, const struct standing *b)
{
    return a != b && a->owner == b->owner && a->batch == b->batch;
}

static enum verdict weigh(const struct card_health *health, const struct standing *suspect)
{
    int64_t verdict = JOBS_AT_FAULT;
    FOR_EACH(standing, health)
        if (is_sibling(standing, suspect) && standing->succeeded)
            verdict = CARD_AT_FAULT;
    FOR_EACH(attempt, &health->queue->attempts) {
        if (attempt->phase == CONCLUDED || attempt->owner != suspect->owner ||
            attempt->submitted_ms != suspect->batch)
            continue;
        FOR_EACH(gpu, &attempt->lot.gpus)
            verdict = larger(verdict, testimony(health, suspect, attempt, gpu->uuid));
    }
    return (enum verdict)verdict;
}

static const struct drain *failing_drain(const struct card_health *health,
                                         const struct standing *standing)
{
    FOR_EACH(drain, &health->queue->machine.drains)
        if (drain->kind == DRAIN_FAILING && drain->uid == uid_of(health, standing->owner) &&
            text_equal(drain->uuid, standing->uuid))
            return drain;
    return NULL;
}

static void condemn(const struct card_health *health, struct standing *standing)
{
    if (failing_drain(health, standing)) /* these failures are of jobs that had begun by then */
        return;
    standing->drain_ms = smaller(larger(4 * standing->drain_ms, FIRST_DRAIN_MS), LONGEST_DRAIN_MS);
    AUTO_FREE char *reason =
        text_format("%" PRId64 " jobs in a row failed on it at once, while their batch ran well "
                    "elsewhere; it is out for %s, or until gpulot undrain",
                    standing->failures, duration_label(standing->drain_ms / 1000).text);
    AUTO(error) ignored = {0};
    drain_for_failures(&health->queue->machine, standing->uuid, uid_of(health, standing->owner),
                       wall_ms() + standing->drain_ms, reason, &ignored);
}

/* The batch now fails wherever it runs, so what it said against other cards is void. */
static void acquit_others(struct card_health *health, const struct standing *suspect)
{
    AUTO(error) ignored = {0};
    FOR_EACH(standing, health) {
        if (!is_sibling(standing, suspect) || !standing->drain_ms)
            continue;
        const struct drain *drain = failing_drain(health, standing);
        if (drain)
            drain_lift(drain, &ignored);
        standing->drain_ms = 0;
    }
}

void health_judge(struct card_health *health)
{
    FOR_EACH(standing, health) {
        if (!standing->suspect)
            continue;
        enum verdict verdict = weigh(health, standing);
        standing->suspect = verdict == TOO_EARLY;
        drains_read(&health->queue->machine);
        if (verdict == CARD_AT_FAULT)
            condemn(health, standing);
        else if (verdict == JOBS_AT_FAULT && !failing_drain(health, standing))
            acquit_others(health, standing);
    }
}

void health_narrow(const struct card_health *health, int64_t owner, struct demand *demand)
{
    FOR_EACH(standing, health)
        if (standing->suspect && standing->owner == owner)
            demand->allowed &= ~cards_from_uuids(&health->queue->machine.sample, standing->uuid);
    /* On a drained machine, even a job that needs no GPU must find no place. */
    if (!drains_admit(&health->queue->machine, uid_of(health, owner), demand))
        *demand = (struct demand){.gpus = 1};
}

char *health_explain(const struct card_health *health, int64_t owner, const struct demand *demand)
{
    return drains_explain(&health->queue->machine, uid_of(health, owner), *demand);
}

int64_t health_listen(struct card_health *health)
{
    bool uses_gpus = false;
    FOR_EACH(attempt, &health->queue->attempts)
        uses_gpus |=
            health->queue->is_system && attempt->phase != CONCLUDED && attempt->demand.gpus;
    if (!uses_gpus)
        return NO_DEADLINE;
    machine_refresh(&health->queue->machine, LISTEN_MS / 2, 0);
    return monotonic_ms() + LISTEN_MS;
}

void card_health_free(struct card_health *health)
{
    free(health->items);
}
