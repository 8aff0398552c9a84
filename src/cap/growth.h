/* Asking the keeper for a larger lot, where the lot is automatic. None of it holds the mutex. */
#pragma once

#include "cap/account.h"

/* One allocation's asking. Zeroed, it has yet to ask. */
struct growth_request {
    int64_t since_us;
    uint32_t refusals; /* as its keepers had counted them by then */
};

/* Whether some lot can grow, and all of them could then hold so much more. */
bool growth_could_help(struct account *account, int64_t bytes);
/* Asks, and waits a little for the answer. `blocked` says that nothing else can help, so the job
 * counts as waiting. False if it is refused, or there is no keeper. */
bool growth_ask(struct account *account, struct growth_request *growth_request, int64_t bytes,
                bool blocked);
