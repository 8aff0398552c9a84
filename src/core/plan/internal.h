/* What the parts of the planner share. */
#pragma once

#include "core/plan/plan.h"

/* How much of what stands in a job's way is counted. Each view includes those before it. */
enum view {
    BARE,
    WITH_FOREIGN,
    WITH_CLAIMS,
    WITH_RESERVATIONS
};

/* fit.c */
int64_t free_mib(const struct card_room *card, enum view view);
/* So much foreign memory does not keep a whole claim off the card. */
int64_t tolerated_foreign_mib(const struct card_room *card);
bool supply_fits(const struct supply *supply, int64_t amount, enum view view);
/* As the room is now. */
card_set fitting_cards(const struct room *room, const struct demand *demand, enum view view);

/* For each card and for ON_HOST: from when a demand fits there, or END_OF_TIME. */
struct openings {
    int64_t from_ms[MOST_CARDS + 1];
};

/* From each of those times it goes on fitting until `until_ms`. */
struct openings find_openings(const struct room *room, const struct demand *demand, enum view view,
                              int64_t until_ms);

/* room.c */
void room_apply(struct room *room, const struct event *event);
/* What `demand` claims on a card, or ON_HOST, as the event that ends the claim. */
struct event claim_end(const struct room *room, const struct demand *demand, size_t card,
                       int64_t at_ms);
void room_end_early(struct room *room, struct event end);
void room_drop_reservations(struct room *room);
/* Applies the timeline up to then. */
void room_advance(struct room *room, int64_t now_ms);

/* choose.c */
struct cost {
    int64_t first, second; /* lower is better; the second breaks ties */
};

card_set cheapest_cards(const struct room *room, card_set among, int64_t count,
                        const struct cost *costs);
/* Of the cards on which `demand` fits, those on which it starts. */
card_set choose_cards(const struct room *room, const struct demand *demand, card_set fitting);

/* reserve.c: returns when the reservation begins. */
int64_t reserve(struct room *room, const struct demand *demand);
