/* When the waiting jobs will start if every job runs to its time limit: the front of the queue,
 * rehearsed. It is worked out only when somebody looks, and its cost has a bound. */

#include "base/clock.h"
#include "node/machine/survey.h"
#include "queue/daemon/fairshare.h"

enum {
    MOST_JOBS = 5000,
    MOST_LANES = 4 * MOST_STALLED,
    MOST_OFFERS = 4 * MOST_JOBS,
};

static void add_waiters(const struct daemon *daemon, const struct tickets *tickets,
                        struct rehearsal *rehearsal)
{
    FOR_EACH(ticket, tickets) {
        *LIST_ADD(&rehearsal->jobs) =
            (struct rehearsed_job){.lane = rehearsal->lanes.count, .lasts_ms = ticket->lasts_ms};
        LIST_ADD(&rehearsal->lanes)->demand = waitlist_demand(ticket, &daemon->machine.sample);
    }
}

static int64_t lasts_ms(const struct daemon *daemon, int64_t time_seconds)
{
    return lot_lasts_ms(time_seconds, daemon->machine.settings.kill_grace_seconds);
}

static void add_running_tasks(struct daemon *daemon, int64_t array_id, size_t lane,
                              struct rehearsal *rehearsal)
{
    FOR_EACH(attempt, &daemon->attempts) {
        AUTO(job) job = {0};
        if (attempt->array_id != array_id || attempt->phase == CONCLUDED ||
            !job_load(&daemon->store, attempt->job, &job))
            continue;
        int64_t left_ms = job.started_ms + lasts_ms(daemon, job.time_seconds) - wall_ms();
        *LIST_ADD(&rehearsal->running) =
            (struct occupant){lane, job.time_seconds ? monotonic_ms() + left_ms : END_OF_TIME};
    }
}

static size_t place_of_lane(struct daemon *daemon, int64_t id, struct rehearsal *rehearsal)
{
    size_t place = 0;
    for (; place < rehearsal->lanes.count; place++)
        if (rehearsal->lanes.items[place].id == id)
            return place;
    AUTO(lane) lane = {0};
    lane_load(&daemon->store, id, &lane);
    *LIST_ADD(&rehearsal->lanes) =
        (struct rehearsed_lane){id, demand_of_lane(daemon, &lane), lane.at_once};
    if (lane.at_once)
        add_running_tasks(daemon, lane.array_id, place, rehearsal);
    return place;
}

struct waiting {
    int64_t id, lane, lasts_ms;
};

/* The front of one user's queue. */
struct front {
    LIST(struct waiting);
    size_t taken;
    bool is_all;
    double use; /* the user's, once the jobs that are taken have run */
};

static void load_front(struct daemon *daemon, const struct contender *user, int64_t most,
                       struct front *front)
{
    sqlite3_stmt *rows = SQL(&daemon->store,
                             "SELECT id, lane, time_seconds FROM jobs INDEXED BY jobs_in_turn WHERE"
                             " owner = ? AND " IS_READY " ORDER BY rank, id LIMIT ?",
                             user->lane.owner, most);
    while (store_row(&daemon->store, rows))
        *LIST_ADD(front) =
            (struct waiting){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                             lasts_ms(daemon, sqlite3_column_int64(rows, 2))};
    front->is_all = (int64_t)front->count < most;
    front->use = fairshare_usage(daemon, user, wall_ms());
}

/* That of the user whose turn it is. NULL if there is none, or that user's next job is not in it.
 */
static struct front *least_used(struct front *fronts, size_t count)
{
    struct front *least = NULL;
    for (struct front *front = fronts; front < fronts + count; front++)
        if ((front->taken < front->count || !front->is_all) && (!least || front->use < least->use))
            least = front;
    return least && least->taken < least->count ? least : NULL;
}

static void add_queue(struct daemon *daemon, struct rehearsal *rehearsal)
{
    AUTO(tickets) ahead = {0};
    AUTO(tickets) behind = {0};
    waitlist_read(&daemon->line, &daemon->machine, &ahead, &behind);
    add_waiters(daemon, &ahead, rehearsal);
    AUTO(order) users = {0};
    order_begin(&daemon->store, &users);
    AUTO_FREE struct front *fronts = allocate(users.count + 1, sizeof *fronts);
    for (size_t i = 0; i < users.count; i++)
        load_front(daemon, &users.items[i], 1 + (MOST_JOBS - 1) / (int64_t)users.count, &fronts[i]);
    for (struct front *front;
         rehearsal->lanes.count < MOST_LANES && (front = least_used(fronts, users.count));) {
        const struct waiting *job = &front->items[front->taken++];
        size_t lane = place_of_lane(daemon, job->lane, rehearsal);
        *LIST_ADD(&rehearsal->jobs) = (struct rehearsed_job){job->id, lane, job->lasts_ms};
        front->use += fairshare_cost(daemon, &rehearsal->lanes.items[lane].demand,
                                     job->lasts_ms ? job->lasts_ms : END_OF_TIME);
        /* Our place in the line is for our first job alone. */
        add_waiters(daemon, &behind, rehearsal);
        behind.count = 0;
    }
    for (size_t i = 0; i < users.count; i++)
        free(fronts[i].items);
}

static int by_id(const void *a, const void *b)
{
    const struct rehearsed_job *x = a, *y = b;
    return three_way(x->id, y->id);
}

static void make_estimates(struct daemon *daemon, struct rehearsal *rehearsal)
{
    AUTO(error) ignored = {0};
    AUTO(timeline) timeline = {0};
    struct survey survey;
    /* If no claim is known to end, no job that waits now is known to start. */
    if (daemon->trouble.message || daemon->unsampled_since_ms ||
        !survey_with_timeline(&daemon->machine, &survey, &timeline, &ignored) || !timeline.count)
        return;
    rehearsal->most_stalled = MOST_STALLED;
    rehearsal->offers_left = MOST_OFFERS;
    add_queue(daemon, rehearsal);
    rehearse(rehearsal, &survey.room);
    if (rehearsal->jobs.count)
        qsort(rehearsal->jobs.items, rehearsal->jobs.count, sizeof *rehearsal->jobs.items, by_id);
}

int64_t estimate_start_ms(struct daemon *daemon, int64_t job)
{
    struct estimates *estimates = &daemon->estimates;
    struct rehearsal *rehearsal = &estimates->rehearsal;
    if (!estimates->made) {
        estimates->made = true;
        estimates->boot_ms = wall_ms() - monotonic_ms();
        make_estimates(daemon, rehearsal);
    }
    if (!rehearsal->jobs.count)
        return 0;
    const struct rehearsed_job *found = bsearch(&(struct rehearsed_job){job}, rehearsal->jobs.items,
                                                rehearsal->jobs.count, sizeof *found, by_id);
    return found && found->starts_ms != END_OF_TIME ? estimates->boot_ms + found->starts_ms : 0;
}

void estimates_free(struct estimates *estimates)
{
    rehearsal_free(&estimates->rehearsal);
    estimates->made = false;
}
