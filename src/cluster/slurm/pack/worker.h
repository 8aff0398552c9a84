/* What a pack's allocation runs: it takes chunks, and starts a keeper for each script as room
 * comes free. It needs no daemon and no store, since the result log is all that must outlive it. */
#pragma once

#include "base/error.h"

enum {
    /* Of an allocation's time, these are not the scripts'. */
    OPENING_SECONDS = 5,
    CLOSING_SECONDS = 15,
};

/* Returns when there is nothing left that this allocation can do. */
bool pack_work(const char *pack, const char *token, struct error *err);
