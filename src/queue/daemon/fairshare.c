#include "queue/daemon/fairshare.h"

#include <math.h>

#include "base/clock.h"
#include "node/ledger/ticket.h"
#include "node/machine/limits.h"

enum {
    HALF_LIFE_MS = 24 * 3600 * 1000,
};

/* A job counts by its share of the CPUs if that is larger than its share of the GPUs. Otherwise a
 * stream of jobs with no GPU would always go first. */
double fairshare_cost_of_holding(const struct queue *queue, struct holding holding, int64_t ms)
{
    double cpus = (double)(holding.cpus * larger((int64_t)queue->machine.sample.gpu_count, 1)) /
                  (double)queue->machine.settings.cpus;
    return fmax(holding.gpus, cpus) * (double)larger(ms, 0);
}

double fairshare_cost(const struct queue *queue, const struct demand *demand, int64_t ms)
{
    return fairshare_cost_of_holding(queue, holding_of_demand(&queue->machine, demand), ms);
}

static double past_use(struct store *store, int64_t owner)
{
    sqlite3_stmt *row = SQL(store, "SELECT amount, as_of_ms FROM usage WHERE owner = ?", owner);
    if (!store_row(store, row))
        return 0;
    int64_t age_ms = larger(wall_ms() - sqlite3_column_int64(row, 1), 0);
    return sqlite3_column_double(row, 0) * exp2(-(double)age_ms / HALF_LIFE_MS);
}

void fairshare_add_use(struct queue *queue, int64_t owner, double cost)
{
    double amount = past_use(&queue->store, owner) + cost;
    SQL_VALUE(&queue->store, "INSERT OR REPLACE INTO usage VALUES (?, ?, ?)", owner,
              llround(amount), wall_ms());
}

void fairshare_charge(struct queue *queue, const struct attempt *attempt, int64_t ended_ms)
{
    if (queue->is_system)
        fairshare_add_use(queue, attempt->owner,
                          fairshare_cost(queue, &attempt->demand, ended_ms - attempt->started_ms));
}

static double running_use(const struct queue *queue, int64_t owner, int64_t now_ms)
{
    double use = 0;
    FOR_EACH(attempt, &queue->attempts)
        if (attempt->owner == owner && attempt->phase != CONCLUDED)
            use += fairshare_cost(queue, &attempt->demand,
                                  now_ms - attempt->started_ms + FAIRSHARE_LOOKAHEAD_MS);
    FOR_EACH(unqueued, &queue->unqueued)
        if (unqueued->span.uid == owner)
            use += unqueued->cost +
                   fairshare_cost_of_holding(queue, unqueued->holding, FAIRSHARE_LOOKAHEAD_MS);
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

static void add_user(struct queue *queue, int64_t owner, struct pass_users *users)
{
    FOR_EACH(user, users)
        if (user->owner == owner)
            return;
    *LIST_ADD(users) = (struct pass_user){owner, past_use(&queue->store, owner) +
                                                     running_use(queue, owner, wall_ms())};
}

void fairshare_rank_users(struct queue *queue, struct user_values *ranks)
{
    AUTO(pass_users) users = {0};
    sqlite3_stmt *rows = SQL(&queue->store, "SELECT owner FROM usage");
    while (store_row(&queue->store, rows))
        add_user(queue, sqlite3_column_int64(rows, 0), &users);
    FOR_EACH(attempt, &queue->attempts)
        add_user(queue, attempt->owner, &users);
    FOR_EACH(use, &queue->unqueued)
        add_user(queue, use->span.uid, &users);
    FOR_EACH(user, &users) {
        int64_t rank = 1;
        FOR_EACH(other, &users)
            rank += other->usage < user->usage;
        if (user->usage >= 1)
            *LIST_ADD(ranks) = (struct user_value){user->owner, rank};
    }
}

void fairshare_read_holdings(struct queue *queue)
{
    AUTO(error) ignored = {0};
    struct machine *machine = &queue->machine;
    limits_refresh(machine);
    queue->holders.count = queue->limit_waits.count = 0;
    const struct ledger *host =
        limits_bind(machine) ? machine_host_ledger(machine, &ignored) : NULL;
    if (!host)
        return;
    holders_read(machine, &queue->holders);
    limit_waits_read(host, &queue->limit_waits);
}

void fairshare_note_start(struct queue *queue, const struct demand *demand)
{
    if (limits_bind(&queue->machine))
        *LIST_ADD(&queue->holders) = (struct holder){
            {uid_of_owner(demand->owner), -1}, -1, holding_of_demand(&queue->machine, demand)};
}

/* A suspended job has given these back, but its queue keeps them for it within the limits. */
static struct holding holding_to_resume(const struct queue *queue, const struct demand *demand)
{
    return (struct holding){.gpus = holding_of_demand(&queue->machine, demand).gpus,
                            .cpus = demand->cpus};
}

static struct holding held_by(const struct queue *queue, int64_t owner)
{
    struct holding held = holders_sum(&queue->holders, uid_of_owner(owner));
    FOR_EACH(attempt, &queue->attempts)
        if (attempt->owner == owner && attempt->phase != CONCLUDED &&
            attempt->suspend.phase == SUSPENSION_AWAY)
            holding_add(&held, holding_to_resume(queue, &attempt->demand));
    return held;
}

const char *fairshare_limit_reached(const struct queue *queue, const struct demand *demand)
{
    if (!limits_bind(&queue->machine))
        return NULL;
    return limits_exceeded(&queue->machine, uid_of_owner(demand->owner),
                           held_by(queue, demand->owner),
                           holding_of_demand(&queue->machine, demand));
}

const char *fairshare_take_growth(struct queue *queue, int64_t owner, int64_t gpus,
                                  int64_t more_mib)
{
    if (!limits_bind(&queue->machine))
        return NULL;
    int64_t uid = uid_of_owner(owner);
    struct holding held = held_by(queue, owner);
    struct holding more = {.gpus = gpus_worth(&queue->machine, gpus, more_mib)};
    *LIST_ADD(&queue->holders) = (struct holder){{uid, -1}, -1, more};
    return limits_exceeded(&queue->machine, uid, (struct holding){.gpus = held.gpus}, more);
}

bool fairshare_may_resume(const struct queue *queue, const struct demand *demand)
{
    int64_t uid = uid_of_owner(demand->owner);
    struct holding held = holders_sum(&queue->holders, uid);
    /* Alone, it may resume even if a limit has been lowered below what it needs. */
    return (held.gpus <= 0 && !held.cpus) ||
           !limits_exceeded(&queue->machine, uid, held, holding_to_resume(queue, demand));
}

bool fairshare_has_limit_wait(const struct queue *queue, int64_t owner)
{
    FOR_EACH(wait, &queue->limit_waits)
        if (wait->value == uid_of_owner(owner))
            return true;
    return false;
}
