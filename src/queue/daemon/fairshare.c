#include "queue/daemon/fairshare.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

enum {
    HALF_LIFE_MS = 24 * 3600 * 1000,
};

/* A lot counts as its part of the largest card. */
static double gpus_of(const struct queue *queue, int64_t gpus, int64_t gpu_mem_mib)
{
    const struct sample *sample = &queue->machine.sample;
    int64_t largest = gpu_mem_mib;
    for (size_t i = 0; i < sample->gpu_count; i++)
        largest =
            larger(largest, gpu_usable_mib(&sample->gpus[i], queue->machine.settings.mem_mib));
    return gpu_mem_mib ? (double)(gpus * gpu_mem_mib) / (double)largest : (double)gpus;
}

/* A job counts by its share of the CPUs if that is larger than its share of the GPUs. Otherwise a
 * stream of jobs with no GPU would always go first. */
double fairshare_cost(const struct queue *queue, const struct demand *demand, int64_t ms)
{
    double cpus = (double)(demand->cpus * larger((int64_t)queue->machine.sample.gpu_count, 1)) /
                  (double)queue->machine.settings.cpus;
    return fmax(gpus_of(queue, demand->gpus, demand->gpu_mem_mib), cpus) * (double)larger(ms, 0);
}

static double past_use(struct store *store, int64_t owner)
{
    sqlite3_stmt *row = SQL(store, "SELECT amount, as_of_ms FROM usage WHERE owner = ?", owner);
    if (!store_row(store, row))
        return 0;
    int64_t age_ms = larger(wall_ms() - sqlite3_column_int64(row, 1), 0);
    return sqlite3_column_double(row, 0) * exp2(-(double)age_ms / HALF_LIFE_MS);
}

void fairshare_charge(struct queue *queue, const struct attempt *attempt, int64_t ended_ms)
{
    if (!queue->is_system)
        return;
    double amount = past_use(&queue->store, attempt->owner) +
                    fairshare_cost(queue, &attempt->demand, ended_ms - attempt->started_ms);
    SQL_VALUE(&queue->store, "INSERT OR REPLACE INTO usage VALUES (?, ?, ?)", attempt->owner,
              llround(amount), wall_ms());
}

static double running_use(const struct queue *queue, int64_t owner, int64_t now_ms)
{
    double use = 0;
    FOR_EACH(attempt, &queue->attempts)
        if (attempt->owner == owner && attempt->phase != CONCLUDED)
            use += fairshare_cost(queue, &attempt->demand,
                                  now_ms - attempt->started_ms + FAIRSHARE_LOOKAHEAD_MS);
    return use;
}

void fairshare_list_users(struct queue *queue, struct pass_users *users)
{
    struct store *store = &queue->store;
    for (int64_t owner = -1, now_ms = wall_ms();;) {
        sqlite3_stmt *row = SQL(store,
                                "SELECT owner FROM lanes INDEXED BY lanes_by_head"
                                " WHERE head_job IS NOT NULL AND owner > ? ORDER BY owner LIMIT 1",
                                owner);
        if (!store_row(store, row))
            return;
        owner = sqlite3_column_int64(row, 0);
        *LIST_ADD(users) =
            (struct pass_user){owner, past_use(store, owner) + running_use(queue, owner, now_ms)};
    }
}

static bool is_over(double gpus, int64_t limit)
{
    return limit && gpus > (double)limit + 1e-9;
}

const char *fairshare_limit_reached(const struct queue *queue, const struct lane *lane)
{
    if (!queue->is_system)
        return NULL;
    int64_t jobs = 1;
    double gpus = gpus_of(queue, lane->gpus, lane->gpu_mem_mib);
    FOR_EACH(attempt, &queue->attempts) {
        if (attempt->owner == lane->owner && attempt->phase != CONCLUDED) {
            jobs++;
            gpus += gpus_of(queue, attempt->demand.gpus, attempt->demand.gpu_mem_mib);
        }
    }
    const struct settings *settings = &queue->machine.settings;
    if (is_over((double)jobs, user_limit_of(&settings->max_running, lane->owner)))
        return "max_running";
    return lane->gpus && is_over(gpus, user_limit_of(&settings->max_gpus, lane->owner)) ? "max_gpus"
                                                                                        : NULL;
}

bool fairshare_admit(const struct queue *queue, const struct lane *lane, struct error *err)
{
    int64_t most =
        queue->is_system ? user_limit_of(&queue->machine.settings.max_gpus, lane->owner) : 0;
    return !is_over(gpus_of(queue, lane->gpus, lane->gpu_mem_mib), most) ||
           error_set(err, "asks for more than the %" PRId64 " GPU%s that max_gpus allows you", most,
                     plural(most));
}
