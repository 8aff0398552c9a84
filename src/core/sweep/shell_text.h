/* Puts parameters into shell text so that their values cannot run as code.
 *
 * No value is written into the text. Each placeholder becomes a reference to the parameter's
 * variable, and a shell does not parse what it expands, so even a misjudged quote runs nothing.
 * That leaves text that is parsed a second time, as by eval or ssh: it takes only plain values. */
#pragma once

#include "core/job/values.h"

/* Returns the new text for the caller to free, or NULL with `err` set. Sets `used[i]` if it has a
 * placeholder for `params[i]`. With `assigns`, the text begins by setting the variables, for a
 * shell that may not get the job's environment. */
char *shell_text_fill(const char *text, const struct strings *params, bool assigns, bool *used,
                      struct error *err);

/* Fails unless the value of `param` is plain. The error says that `user` would run it as code. */
bool check_value_for_code(const char *param, const char *user, struct error *err);
