/* What the daemon wants of a running job: that it be suspended, or resumed. It appends an order to
 * the attempt's record and signals the keeper. The last order is all that counts, and it is where
 * the next daemon learns what the last one meant to do. */
#pragma once

#include <signal.h>

#include "base/serialize.h"

#define BIDDING_SIGNAL SIGIO

enum wish {
    NO_WISH = 0,
    WISH_SUSPEND = 1, /* until its user says otherwise */
    WISH_YIELD = 2,   /* to another job, and come back when there is room */
    WISH_RETURN = 3,  /* when there is room; the keeper has nothing to do yet */
    WISH_RESUME = 4,  /* there is room */
};

struct card_limit {
    int64_t mib;
};

struct suspend_request {
    int64_t number; /* from 1 */
    int64_t wish;
    int64_t for_job, for_cards; /* with WISH_YIELD: who is to have which cards */
    int64_t others_mib;         /* what other jobs are moving to host memory just now */
    /* What all claims together may come to: */
    int64_t cpus, mem_mib;
    struct {
        LIST(struct card_limit);
    } cards; /* with WISH_RESUME, for each GPU of the lot */
};

bool suspend_request_write(const char *record_path, const struct suspend_request *suspend_request,
                           struct error *err);
/* Replaces `bidding` with the last one in the record, or with zeros. */
void suspend_request_read(int record_fd, struct suspend_request *suspend_request);
void suspend_request_free(struct suspend_request *suspend_request);
