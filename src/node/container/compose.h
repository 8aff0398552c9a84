/* `docker compose`. Compose resolves the project's files into one, which is rewritten, and then
 * given to it in their place. */
#pragma once

#include "node/container/runtime.h"

/* Runs Compose, whose program and first words are in `compose`, with these `words`. Returns the
 * exit status only if that fails. */
int compose_exec(const struct runtime *runtime, const struct strings *compose, char *const *words,
                 struct error *err);
