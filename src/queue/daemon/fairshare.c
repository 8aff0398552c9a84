#include "queue/daemon/fairshare.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

enum {
    HALF_LIFE_MS = 24 * 3600 * 1000,
    /* A running job counts for this much more than it has run, so that users take turns in a pass.
     */
    LOOKAHEAD_MS = 60000,
};

/* A lot counts as its part of the largest card. */
static double gpus_of(const struct daemon *daemon, int64_t gpus, int64_t gpu_mem_mib)
{
    const struct sample *sample = &daemon->machine.sample;
    int64_t largest = gpu_mem_mib;
    for (size_t i = 0; i < sample->gpu_count; i++)
        largest =
            larger(largest, gpu_usable_mib(&sample->gpus[i], daemon->machine.settings.mem_mib));
    return gpu_mem_mib ? (double)(gpus * gpu_mem_mib) / (double)largest : (double)gpus;
}

/* CPUs count where they are the larger part of the machine, or a stream of jobs with no GPU would
 * always go first. */
double fairshare_cost(const struct daemon *daemon, const struct demand *demand, int64_t ms)
{
    double cpus = (double)(demand->cpus * larger((int64_t)daemon->machine.sample.gpu_count, 1)) /
                  (double)daemon->machine.settings.cpus;
    return fmax(gpus_of(daemon, demand->gpus, demand->gpu_mem_mib), cpus) * (double)larger(ms, 0);
}

static double past_use(struct store *store, int64_t owner)
{
    sqlite3_stmt *row = SQL(store, "SELECT amount, as_of_ms FROM usage WHERE owner = ?", owner);
    if (!store_row(store, row))
        return 0;
    int64_t age_ms = larger(wall_ms() - sqlite3_column_int64(row, 1), 0);
    return sqlite3_column_double(row, 0) * exp2(-(double)age_ms / HALF_LIFE_MS);
}

void fairshare_charge(struct daemon *daemon, const struct attempt *attempt, int64_t ended_ms)
{
    if (!daemon->is_system)
        return;
    double amount = past_use(&daemon->store, attempt->owner) +
                    fairshare_cost(daemon, &attempt->demand, ended_ms - attempt->started_ms);
    SQL_VALUE(&daemon->store, "INSERT OR REPLACE INTO usage VALUES (?, ?, ?)", attempt->owner,
              llround(amount), wall_ms());
}

void order_begin(struct store *store, struct order *order)
{
    for (int64_t owner = -1;;) {
        sqlite3_stmt *row = SQL(store,
                                "SELECT owner FROM lanes INDEXED BY lanes_by_head"
                                " WHERE head_job IS NOT NULL AND owner > ? ORDER BY owner LIMIT 1",
                                owner);
        if (!store_row(store, row))
            return;
        owner = sqlite3_column_int64(row, 0);
        *LIST_ADD(order) = (struct contender){{.owner = owner}, past_use(store, owner)};
    }
}

double fairshare_usage(const struct daemon *daemon, const struct contender *contender,
                       int64_t now_ms)
{
    double use = contender->past;
    FOR_EACH(attempt, &daemon->attempts)
        if (attempt->owner == contender->lane.owner && attempt->phase != CONCLUDED)
            use += fairshare_cost(daemon, &attempt->demand,
                                  now_ms - attempt->started_ms + LOOKAHEAD_MS);
    return use;
}

static struct contender *least_served(const struct daemon *daemon, const struct order *order)
{
    struct contender *least = order->items;
    double least_use = INFINITY;
    int64_t now = wall_ms();
    for (size_t i = 0; order->count > 1 && i < order->count; i++) {
        double use = fairshare_usage(daemon, &order->items[i], now);
        if (use < least_use) {
            least = &order->items[i];
            least_use = use;
        }
    }
    return least;
}

const struct lane *order_next(struct daemon *daemon, struct order *order)
{
    if (!order->begun)
        order_begin(&daemon->store, order);
    order->begun = true;
    while (order->count) {
        struct contender *next = least_served(daemon, order);
        if (next->passed_over < MOST_STALLED && lane_next(&daemon->store, &next->lane)) {
            AUTO(error) ignored = {0};
            if (!fairshare_admit(daemon, &next->lane, &ignored)) { /* the limit has been lowered */
                next->passed_over++;
                continue;
            }
            /* A user at a limit waits in order, or small jobs could keep a large one out. */
            if (!fairshare_limit_reached(daemon, &next->lane))
                return &next->lane;
        }
        lane_free(&next->lane);
        LIST_DROP(order, next);
    }
    return NULL;
}

void order_pass_over(struct order *order, const struct lane *lane)
{
    FOR_EACH(contender, order)
        contender->passed_over += contender->lane.owner == lane->owner;
}

void order_free(struct order *order)
{
    FOR_EACH(contender, order)
        lane_free(&contender->lane);
    free(order->items);
}

static bool is_over(double gpus, int64_t limit)
{
    return limit && gpus > (double)limit + 1e-9;
}

const char *fairshare_limit_reached(const struct daemon *daemon, const struct lane *lane)
{
    if (!daemon->is_system)
        return NULL;
    int64_t jobs = 1;
    double gpus = gpus_of(daemon, lane->gpus, lane->gpu_mem_mib);
    FOR_EACH(attempt, &daemon->attempts) {
        if (attempt->owner == lane->owner && attempt->phase != CONCLUDED) {
            jobs++;
            gpus += gpus_of(daemon, attempt->demand.gpus, attempt->demand.gpu_mem_mib);
        }
    }
    const struct settings *settings = &daemon->machine.settings;
    if (is_over((double)jobs, user_limit_of(&settings->max_running, lane->owner)))
        return "max_running";
    return lane->gpus && is_over(gpus, user_limit_of(&settings->max_gpus, lane->owner)) ? "max_gpus"
                                                                                        : NULL;
}

bool fairshare_admit(const struct daemon *daemon, const struct lane *lane, struct error *err)
{
    int64_t most =
        daemon->is_system ? user_limit_of(&daemon->machine.settings.max_gpus, lane->owner) : 0;
    return !is_over(gpus_of(daemon, lane->gpus, lane->gpu_mem_mib), most) ||
           error_set(err, "asks for more than the %" PRId64 " GPU%s that max_gpus allows you", most,
                     plural(most));
}
