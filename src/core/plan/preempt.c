#include "core/plan/preempt.h"

void victim_add_claim(struct victim *victim, size_t card, int64_t mib, int64_t used_mib)
{
    victim->gpu_mem_mib = victim->cards ? smaller(victim->gpu_mem_mib, mib) : mib;
    victim->cards |= card_bit(card);
    victim->moved_mib += larger(used_mib, 0);
}

static int most_worth_keeping_first(const void *a, const void *b)
{
    const struct victim *x = a, *y = b;
    if (x->priority != y->priority)
        return three_way(y->priority, x->priority);
    return x->started_ms != y->started_ms ? three_way(x->started_ms, y->started_ms)
                                          : three_way(x->job, y->job);
}

/* Places `demand` as if the chosen victims were suspended. Every reservation counts as if it had
 * begun, so that no job is suspended only for an earlier waiting job to take its room. */
static struct placement place_without(const struct room *room, const struct demand *demand,
                                      const struct victims *victims, bool count_moved)
{
    struct room then = *room;
    then.timeline = NULL;
    for (size_t i = 0; room->timeline && i < room->timeline->count; i++)
        if (room->timeline->items[i].begins)
            room_apply(&then, &room->timeline->items[i]);
    FOR_EACH(victim, victims) {
        if (!victim->is_chosen)
            continue;
        for (size_t i = 0; i < room->card_count; i++)
            if (victim->cards & card_bit(i))
                room_apply(&then, &(struct event){.whole = room->cards[i].whole,
                                                  .card = i,
                                                  .mib = victim->gpu_mem_mib});
        then.cpus.taken -= victim->cpus;
        then.mem_mib.taken += count_moved ? victim->moved_mib : 0;
    }
    if (then.mem_mib.taken > larger(then.mem_mib.total, room->mem_mib.taken))
        return (struct placement){MEM_BUSY};
    return plan_backfill(&then, demand);
}

static void choose_all(struct victims *victims, bool is_chosen)
{
    FOR_EACH(victim, victims)
        victim->is_chosen = is_chosen;
}

struct placement plan_preempt(const struct room *room, const struct demand *demand,
                              struct victims *victims)
{
    if (victims->count)
        qsort(victims->items, victims->count, sizeof *victims->items, most_worth_keeping_first);
    choose_all(victims, true);
    if (!place_without(room, demand, victims, false).obstacle) {
        FOR_EACH(victim, victims) {
            victim->is_chosen = false;
            victim->is_chosen = place_without(room, demand, victims, false).obstacle;
        }
    }
    struct placement placement = place_without(room, demand, victims, true);
    if (placement.obstacle)
        choose_all(victims, false);
    return placement;
}
