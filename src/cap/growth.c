#include "cap/growth.h"

/* No event says that another job has freed memory, so a waiting process polls the keeper: often at
 * first, and less often as the wait goes on. */
#define SHORTEST_POLL_US 10000
#define LONGEST_POLL_US 200000

bool growth_could_help(struct account *account, int64_t bytes)
{
    bool any = false;
    FOR_EACH_SHARE(share, account) {
        const struct count_file *file = share->lot->count.file;
        int64_t most = file->most_bytes ? file->most_bytes : file->lot_bytes;
        if (most && count_bytes(share->gpu, share_usage(share).held) + bytes > most)
            return false;
        any |= file->most_bytes != 0;
    }
    return any;
}

static uint32_t count_refusals(struct account *account)
{
    uint32_t refusals = 0;
    FOR_EACH_SHARE(share, account)
        refusals += share->lot->count.file->refusals;
    return refusals;
}

static int64_t poll_us(int64_t waited_us)
{
    int64_t us = SHORTEST_POLL_US + waited_us / 50;
    /* With jitter, so that two keepers that want the same room do not keep colliding. */
    return (us < LONGEST_POLL_US ? us : LONGEST_POLL_US) + cap_now_us() % 1009;
}

bool growth_ask(struct account *account, struct growth_request *growth_request, int64_t bytes,
                bool blocked)
{
    if (!growth_request->since_us)
        *growth_request = (struct growth_request){cap_now_us(), count_refusals(account)};
    if (count_refusals(account) != growth_request->refusals)
        return false;
    cap_lock();
    account->awaited = bytes > 0 ? bytes : 1;
    account->blocked = blocked;
    account_publish(account);
    cap_unlock();
    int64_t timeout_us = blocked ? poll_us(cap_now_us() - growth_request->since_us) : COUNT_WAIT_US;
    FOR_EACH_SHARE(share, account)
        if (share->lot->count.file->most_bytes && !lot_ask_for_room(share->lot, timeout_us))
            return false;
    return true;
}
