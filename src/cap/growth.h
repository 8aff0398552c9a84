/* Asks the keeper to grow an automatic lot. Call these without the mutex. */
#pragma once

#include "cap/account.h"

/* The state of one allocation's requests. Start with it zeroed. */
struct growth_request {
    int64_t since_us;
    uint32_t refusals; /* the keepers' count of refusals at that time */
};

/* Whether some lot is automatic, and every lot could then hold `bytes` more. */
bool growth_could_help(struct account *account, int64_t bytes);
/* Asks for room for `bytes` more, and waits briefly for the keeper. `blocked` means that nothing
 * else can help, so the job counts as waiting. False if it is refused or the keeper is gone. */
bool growth_ask(struct account *account, struct growth_request *growth_request, int64_t bytes,
                bool blocked);
