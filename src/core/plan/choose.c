#include "core/plan/choose.h"

#include "core/plan/fit.h"

enum {
    MOST_STEPS = 300, /* enough to try every group among ten cards */
    SATURATED_PERCENT = 90,
    NEW_CLAIM_PERCENT = 25
};

static bool is_cheaper(struct cost a, struct cost b)
{
    return a.first != b.first ? a.first < b.first : a.second < b.second;
}

card_set cheapest_cards(const struct room *room, card_set among, int64_t count,
                        const struct cost *costs)
{
    card_set chosen = 0;
    while (among && card_count(chosen) < count) {
        size_t best = (size_t)__builtin_ctzll(among);
        for (size_t i = best + 1; i < room->card_count; i++)
            if (among & card_bit(i) && is_cheaper(costs[i], costs[best]))
                best = i;
        chosen |= card_bit(best);
        among &= ~card_bit(best);
    }
    return chosen;
}

/* This only ranks cards and never keeps a job waiting, since a card that always has a kernel
 * running can still do more work. The load of jobs that have only just started is guessed, or a
 * whole batch would go to the one card that was quiet. */
static bool is_saturated(const struct card_room *card)
{
    /* The driver still reports a load for a while after the processes have ended. */
    bool in_use = card->claims || card->foreign_mib;
    int64_t new_claims = smaller(card->new_claims, card->claims);
    return in_use && card->busy_percent + new_claims * NEW_CLAIM_PERCENT >= SATURATED_PERCENT;
}

/* Memory figures stay below 2^28 and claims below 2^13, so the shifted terms never overlap. */
static int64_t cost_to_start(const struct room *room, const struct card_room *card,
                             const struct demand *demand)
{
    if (!demand->gpu_mem_mib)
        return card->foreign_mib;
    if (room->pack)
        return ((int64_t)(card->claims == 0) << 48) +
               ((int64_t)(card->busy_percent >= SATURATED_PERCENT) << 32) +
               free_mib(card, WITH_RESERVATIONS);
    return ((int64_t)is_saturated(card) << 48) + (card->claims << 32) + card->foreign_mib;
}

static int64_t distance_to(const struct room *room, size_t card, card_set others)
{
    const uint8_t *distances = room->cards[card].distances;
    int64_t sum = 0;
    for (size_t i = 0; i < room->card_count; i++)
        if (i != card && others & card_bit(i))
            sum += distances && distances[i] ? distances[i] : UINT8_MAX;
    return sum;
}

/* A search for the cards with the least distance over all their pairs, and then the least cost. */
struct search {
    const struct room *room;
    const struct demand *demand;
    int64_t steps_left;
    card_set best;
    struct cost least;
};

/* It tries the nearest card first, so its first group is a good one. `total` is that of `group`. */
static void extend(struct search *search, card_set group, struct cost total, card_set among)
{
    const struct room *room = search->room;
    int64_t missing = search->demand->gpus - card_count(group);
    if (!is_cheaper(total, search->least))
        return;
    if (!missing) {
        search->best = group;
        search->least = total;
        return;
    }
    struct cost costs[MOST_CARDS] = {{0}};
    for (size_t i = 0; i < room->card_count; i++)
        if (among & card_bit(i))
            costs[i] = (struct cost){distance_to(room, i, group),
                                     cost_to_start(room, &room->cards[i], search->demand)};
    /* Once the steps are used up, each first card still gets its one try. */
    do {
        card_set next = cheapest_cards(room, among, 1, costs);
        const struct cost *cost = &costs[__builtin_ctzll(next)];
        among &= ~next;
        extend(search, group | next,
               (struct cost){total.first + cost->first, total.second + cost->second}, among);
    } while (card_count(among) >= missing && (--search->steps_left > 0 || !group));
}

card_set choose_cards(const struct room *room, const struct demand *demand, card_set fitting)
{
    if (demand->gpus > 1) {
        struct search search = {room, demand, MOST_STEPS, .least = {INT64_MAX}};
        extend(&search, 0, (struct cost){0}, fitting);
        return search.best;
    }
    card_set idle = 0;
    for (size_t i = 0; i < room->card_count; i++)
        idle |= room->cards[i].claims ? 0 : fitting & card_bit(i);
    /* Of equal cards, the one farthest from the idle ones: that leaves neighbours together. */
    struct cost costs[MOST_CARDS] = {{0}};
    for (size_t i = 0; i < room->card_count; i++)
        costs[i] = (struct cost){cost_to_start(room, &room->cards[i], demand),
                                 idle & card_bit(i) ? -distance_to(room, i, idle) : 0};
    return cheapest_cards(room, fitting, demand->gpus, costs);
}
