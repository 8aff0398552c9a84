/* `scontrol update` and `scontrol top`, as requests to the queue. */
#pragma once

#include "base/error.h"

/* `words` are KEY=VALUE, up to a NULL. One of them names the jobs. */
bool scontrol_update(char *const *words, struct error *err);
/* Puts the waiting jobs of a comma-separated list ahead of their user's other jobs. */
bool scontrol_top(const char *ids, struct error *err);
