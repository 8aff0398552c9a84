/* gpulot's own options for a job, the same on a command line and on a #GPULOT line. */
#pragma once

#include "core/job/spec.h"

bool job_option_exists(const char *name);
/* Whether the option takes no value. Pass NULL or "" as the value of such an option. */
bool job_option_is_switch(const char *name);
/* Parses `value` into `spec`. `name` has no leading dashes: "gpu-mem". */
bool job_option_apply(struct job_spec *spec, const char *name, const char *value,
                      struct error *err);
