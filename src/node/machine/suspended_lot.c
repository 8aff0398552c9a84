#include "node/machine/suspended_lot.h"

#include "base/clock.h"
#include "base/node.h"
#include "core/job/units.h"

static struct amount amount_of(const struct vacancy *vacancy, size_t number)
{
    return amount_decode(vacancy->items[number].cells[CLAIM_AMOUNT]);
}

static void set_host(const struct vacancy *vacancy, const struct lot *lot, bool with_moved,
                     bool with_cpus)
{
    struct amount amount = amount_of(vacancy, lot->gpus.count);
    amount.mib += with_moved ? vacancy->moved_mib : 0;
    amount.count = with_cpus ? amount.count : 0;
    cell_write((int)lot->host.fd, CLAIM_AMOUNT, lot->host.slot, amount_encode(amount));
}

static bool remember(struct vacancy *vacancy, struct lot *lot, size_t number, struct error *err)
{
    const struct claim *claim = lot_claim_at(lot, number);
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", (int)claim->fd);
    int fd = node_open(path);
    if (fd < 0)
        return error_system(err, "cannot open the node of one of its claims");
    struct vacated_claim *vacated = LIST_ADD(vacancy);
    vacated->ledger = (struct ledger){text_copy(path), fd, .slots = SLOTS};
    if (number < lot->gpus.count && lot->gpus.items[number].instance)
        ledger_narrow(&vacated->ledger, lot->gpus.items[number].instance - 1);
    for (enum column column = CLAIM_AMOUNT; column < TICKET_SINCE; column++)
        vacated->cells[column] = cell_read(fd, column, claim->slot);
    return vacated->cells[CLAIM_AMOUNT] >= 0 || error_set(err, "one of its claims is gone");
}

bool vacancy_begin(struct vacancy *vacancy, struct lot *lot, int64_t moved_mib,
                   int64_t mem_limit_mib, struct error *err)
{
    vacancy_free(vacancy);
    vacancy->moved_mib = moved_mib;
    vacancy->since_ms = monotonic_ms();
    for (size_t i = 0; lot_claim_at(lot, i); i++)
        if (!remember(vacancy, lot, i, err))
            return false;
    set_host(vacancy, lot, true, true);
    if (ledger_is_within(&vacancy->items[lot->gpus.count].ledger, (struct amount){moved_mib},
                         (struct amount){mem_limit_mib}))
        return true;
    set_host(vacancy, lot, false, true);
    return error_set(err, "its %s on the GPU would not fit in the host memory that jobs have left",
                     size_label(moved_mib).text);
}

int64_t vacancy_yield(const struct vacancy *vacancy, struct lot *lot)
{
    int64_t most_mib = 0;
    for (size_t i = 0; i < lot->gpus.count; i++) {
        cells_release((int)lot->gpus.items[i].claim.fd);
        if (!amount_of(vacancy, i).whole)
            most_mib = larger(most_mib, amount_of(vacancy, i).mib);
    }
    set_host(vacancy, lot, true, false);
    return most_mib;
}

/* Its old slot may be another's by now. */
static bool place_again(const struct vacated_claim *vacated, struct claim *claim)
{
    const struct ledger *ledger = &vacated->ledger;
    for (int64_t tried = 0; tried < ledger->slots; tried++) {
        int64_t slot = ledger->first_slot + (claim->slot + tried) % ledger->slots;
        if (!cell_write((int)claim->fd, CLAIM_AMOUNT, slot, vacated->cells[CLAIM_AMOUNT]))
            continue;
        claim->slot = slot;
        for (enum column column = CLAIM_AMOUNT + 1; column < TICKET_SINCE; column++)
            if (vacated->cells[column] >= 0)
                cell_write((int)claim->fd, column, slot, vacated->cells[column]);
        return true;
    }
    return false;
}

bool vacancy_reclaim(const struct vacancy *vacancy, struct lot *lot, const int64_t *limits_mib,
                     int64_t cpu_limit)
{
    size_t host = lot->gpus.count;
    set_host(vacancy, lot, true, true);
    bool fits = ledger_is_within(&vacancy->items[host].ledger,
                                 (struct amount){.count = amount_of(vacancy, host).count},
                                 (struct amount){.count = cpu_limit});
    for (size_t i = 0; fits && i < lot->gpus.count; i++)
        fits = place_again(&vacancy->items[i], &lot->gpus.items[i].claim) &&
               ledger_is_within(&vacancy->items[i].ledger, amount_of(vacancy, i),
                                (struct amount){limits_mib[i]});
    if (!fits)
        vacancy_yield(vacancy, lot);
    return fits;
}

void vacancy_end(struct vacancy *vacancy, struct lot *lot)
{
    set_host(vacancy, lot, false, true);
    for (size_t i = 0; i < vacancy->count; i++) {
        const struct claim *claim = lot_claim_at(lot, i);
        int64_t ends_ms = vacancy->items[i].cells[CLAIM_ENDS];
        if (ends_ms >= 0)
            cell_write((int)claim->fd, CLAIM_ENDS, claim->slot,
                       ends_ms + monotonic_ms() - vacancy->since_ms);
    }
    vacancy_free(vacancy);
}

void vacancy_free(struct vacancy *vacancy)
{
    FOR_EACH(vacated, vacancy)
        ledger_free(&vacated->ledger);
    free(vacancy->items);
    *vacancy = (struct vacancy){0};
}
