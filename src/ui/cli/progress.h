/* The line that `gpulot wait` keeps up to date on a terminal. */
#pragma once

#include "queue/protocol/protocol.h"

/* Zeroed, nothing has been drawn. */
struct progress {
    int64_t first_ms, first_finished;
};

bool progress_can_be_seen(void);
/* `counts` is an answer to ASK_AWAIT. */
void progress_draw(struct progress *progress, const struct answer *counts);
void progress_erase(const struct progress *progress);
