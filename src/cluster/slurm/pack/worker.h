/* What a pack's allocation runs: it takes chunks, and starts a keeper for each script as room
 * comes free. It needs no daemon and no store, since the result log is all that must outlive it. */
#pragma once

#include "base/error.h"

enum {
    /* The parts of an allocation's time that scripts cannot use. */
    STARTUP_SECONDS = 5,
    SHUTDOWN_SECONDS = 15,
};

/* Runs scripts of the round `token` in the directory `pack`, until this allocation can do no
 * more. search.h describes the `arguments`, which end in NULL. */
bool pack_work(const char *pack, const char *token, char *const *arguments, struct error *err);
