#include "cluster/htcondor/claim.h"

#include "base/clock.h"
#include "core/job/units.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/survey.h"

enum {
    TIMEOUT_MS = 15000,
    POLL_US = 100000,
    NOTABLE_FOREIGN_MIB = 512,
};

static bool find_cards(const struct sample *sample, const struct slot_grant *grant, card_set *cards,
                       struct error *err)
{
    FOR_EACH(uuid, &grant->uuids) {
        card_set card = cards_from_uuids(sample, *uuid);
        if (!card || sample->gpus[__builtin_ctzll(card)].lost)
            return error_set(err, "the slot's card %s is %s%s%s", *uuid,
                             card ? "lost" : "not on this machine", *sample->problem ? ": " : "",
                             sample->problem);
        *cards |= card;
    }
    return true;
}

static void warn_of_foreign_memory(const struct room *room, const struct demand *demand)
{
    for (size_t i = 0; i < room->card_count; i++) {
        const struct card_room *card = &room->cards[i];
        int64_t left_mib = card->usable_mib - card->taken_mib - card->foreign_mib;
        if (demand->allowed & card_bit(i) &&
            (demand->gpu_mem_mib ? card->foreign_mib && left_mib < demand->gpu_mem_mib
                                 : card->foreign_mib > NOTABLE_FOREIGN_MIB + card->display_mib))
            say("warning: other programs use %s of GPU %zu, so this job may find less than it "
                "asked for",
                size_label(card->foreign_mib).text, i);
    }
}

bool claim_grant(struct machine *machine, const struct slot_grant *grant, struct lot *lot,
                 struct error *err)
{
    struct demand demand = {.gpus = (int64_t)grant->uuids.count, .gpu_mem_mib = grant->gpu_mem_mib};
    struct survey survey;
    if ((demand.gpus && !machine_take_sample(machine, err)) ||
        !find_cards(&machine->sample, grant, &demand.allowed, err) ||
        (!machine_want_cards(machine, demand.allowed) && !machine_await_cards(machine, err)) ||
        !survey_take(machine, &survey, err))
        return false;
    struct room capacity;
    survey_capacity(machine, &capacity);
    for (int64_t deadline = monotonic_ms() + TIMEOUT_MS; monotonic_ms() < deadline;) {
        enum claim_result result = lot_claim(machine, &capacity, &demand, demand.allowed, lot, err);
        machine_close_cards(machine);
        if (result == CLAIM_MADE)
            warn_of_foreign_memory(&survey.room, &demand);
        if (result != CLAIM_NO_ROOM)
            return result == CLAIM_MADE;
        pause_us((int64_t)(random_bits() % POLL_US));
        if (!machine_await_cards(machine, err))
            return false;
    }
    return error_set(err, "the slot's GPU has no room, because of claims made outside HTCondor; "
                          "`gpulot gpus` on that machine shows them");
}
