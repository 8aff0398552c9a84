/* "{NAME}" in a job's text, where NAME is one of its parameters. */
#pragma once

#include "core/job/values.h"

/* The index in `params` of the parameter whose placeholder begins at `at`, or -1. `text` is where
 * the whole text begins: a shell's "${NAME}" is no placeholder. */
int placeholder_at(const char *text, const char *at, const struct strings *params);
/* The number of bytes in the placeholder of a NAME=VALUE. */
size_t placeholder_length(const char *param);

/* Whether the value means the same in any program's code: it has only letters, digits and a few
 * signs, as numbers and most paths do. */
bool value_is_plain(const char *value);
