/* An environment as a list of NAME=VALUE strings. */
#pragma once

#include "base/text.h"

/* The value, or NULL. It lives until the variable is changed. */
const char *env_get(const struct strings *env, const char *name);
void env_set(struct strings *env, const char *name, const char *value);
void env_setf(struct strings *env, const char *name, const char *pattern, ...) PRINTF(3, 4);
void env_set_number(struct strings *env, const char *name, int64_t number);
void env_unset(struct strings *env, const char *name);
/* Puts `entry` first in a colon-separated list such as PATH, and nowhere else in it. */
void env_prepend(struct strings *env, const char *name, const char *entry);
/* Takes `entry` out of a colon-separated list, and unsets a list that this leaves empty. */
void env_remove_entry(struct strings *env, const char *name, const char *entry);
