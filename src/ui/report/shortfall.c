#include "ui/report/shortfall.h"

#include "ui/report/sizing.h"

void shortfall_add(struct shortfall *shortfall, const struct past_job *job)
{
    shortfall->need_mib = larger(shortfall->need_mib, larger(job->wanted_mib, job->peak_mib));
    shortfall->lot_mib = larger(shortfall->lot_mib, job->request.gpu_mem_mib);
    shortfall->cards |= job->cards;
}

/* A job stops at its first refused allocation, so what it wanted then is only a lower bound. */
struct larger_lot shortfall_suggest_lot(const struct shortfall *shortfall,
                                        const struct history *history)
{
    card_set cards = history_cards_like(history, shortfall->cards);
    int64_t most_mib = 0;
    for (size_t card = 0; card < MOST_CARDS; card++)
        if (cards & card_bit(card))
            most_mib = larger(most_mib, history->room.cards[card].usable_mib);
    int64_t mib = lot_for_peak(larger(shortfall->need_mib, shortfall->lot_mib * 4 / 3));
    return (struct larger_lot){
        .exists = !cards || shortfall->need_mib <= most_mib,
        .option = cards && mib > most_mib ? (struct label){"whole"} : size_option(mib),
        .most_mib = most_mib,
    };
}
