/* gpulot's own commands, run from inside a job, have the cap library preloaded like any program. */
#pragma once

#include <stdbool.h>

/* With `bypass`, this process reads NVML's true figures, and the programs that it starts get the
 * environment that it gives them. Does nothing outside a job. */
void watchdog_bypass_cap(bool bypass);
