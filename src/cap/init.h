/* The hook on cuInit. */
#pragma once

#include <stdbool.h>

/* Whether cuInit has succeeded in this process, inside a job. */
bool cuda_has_started(void);
