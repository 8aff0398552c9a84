/* The probe: a child of the daemon that uses one GPU as a job would, to learn whether it works. */
#pragma once

#include "node/machine/lot.h"

struct card_probe {
    bool is_running;
    int fd; /* on which it reports, while it runs */
};

enum probe_result {
    PROBE_RUNNING,
    PROBE_PASSED,
    PROBE_FAILED,       /* twice in a row, with an error that can be the card's; or it hung */
    PROBE_INCONCLUSIVE, /* the card was full, CUDA is missing, or the probe was killed */
};

/* Starts a probe of the one GPU in `lot`, and returns at once. The probe takes over the claims, and
 * releases them when it ends; if it cannot start, they are released now. `lot` is freed. The caller
 * must reap children that it does not know. */
bool card_probe_start(struct card_probe *probe, const char *device_dir, struct lot *lot);
/* Returns the result without waiting. For PROBE_FAILED, `failure` says what went wrong. */
enum probe_result card_probe_poll(struct card_probe *probe, struct error *failure);
void card_probe_free(struct card_probe *probe);
