/* Puts a job's parameters in place of their placeholders. */
#pragma once

#include "core/job/spec.h"

/* Replaces each {NAME} once, in the spec's arguments, name, directory, file names and --env,
 * but not in a script's text. Sets `used[i]` if it replaced the spec's parameter `i` anywhere.
 * Fails if a value could run as code. */
bool spec_fill_params(struct job_spec *spec, bool *used, struct error *err);
/* Returns the value of the job option `name`, such as "output", with the values of `params` if it
 * is an option that takes them. The caller frees it. */
char *option_fill_params(const char *name, const char *value, const struct strings *params);
