#include "node/keeper/acquire.h"

#include <unistd.h>

#include "base/clock.h"
#include "node/machine/limits.h"
#include "node/machine/survey.h"

enum {
    LONGEST_BACKOFF_US = 4000
};

static enum claim_result try_claims(struct machine *machine, struct waitlist *place_in_line,
                                    const struct demand *demand, bool will_wait, struct lot *lot,
                                    enum obstacle *obstacle, struct error *err)
{
    enum {
        MOST_COLLISIONS = 100
    };
    *obstacle = EARLIER_JOB;
    struct demand open; /* without the drained cards */
    for (int collisions = 0; collisions < MOST_COLLISIONS; collisions++) {
        struct survey survey;
        AUTO(timeline) timeline = {0};
        if (!survey_with_timeline(machine, &survey, &timeline, err))
            return CLAIM_FAILED;
        open = *demand;
        if (!drains_restrict_demand(machine, geteuid(), &open)) {
            *obstacle = TOO_FEW_GPUS;
            waitlist_leave(place_in_line);
            return CLAIM_NO_ROOM;
        }
        limits_refresh(machine);
        if (limits_reached(machine, demand)) {
            *obstacle = USER_LIMIT;
            if (will_wait)
                waitlist_wait_at_limit(place_in_line, machine);
            return CLAIM_NO_ROOM;
        }
        waitlist_begin(place_in_line, machine, &survey.room);
        struct placement placement = plan_place(&survey.room, &open);
        if (placement.obstacle) {
            *obstacle = placement.obstacle;
            break;
        }
        enum claim_result result =
            lot_claim(machine, &survey.room, demand, placement.cards, lot, err);
        if (result != CLAIM_NO_ROOM) {
            waitlist_leave(place_in_line);
            return result;
        }
        pause_us((int64_t)(random_bits() % LONGEST_BACKOFF_US));
        AUTO(error) driver_hangs = {0};
        if (!machine_await_cards(machine, &driver_hangs))
            break;
    }
    if (will_wait)
        waitlist_wait(place_in_line, machine, &open);
    return CLAIM_NO_ROOM;
}

enum claim_result acquire_lot(struct machine *machine, struct waitlist *place_in_line,
                              const struct demand *demand, bool will_wait, struct lot *lot,
                              enum obstacle *obstacle, struct error *err)
{
    enum claim_result result =
        try_claims(machine, place_in_line, demand, will_wait, lot, obstacle, err);
    machine_close_cards(machine);
    return result;
}
