/* How Slurm writes sizes, durations and times. Each function returns an allocated string. */
#pragma once

#include "base/text.h"

char *number_text(int64_t number);
/* "1536M" or "2G"; or in `unit`, one of "KMGTP", if that is not 0: "1.50G". */
char *size_text(int64_t kib, char unit);
/* Seconds, as "1-02:03:04" or "00:01:05"; or, if `terse`, "1:05". */
char *duration_text(int64_t total, bool terse);
/* Under an hour, "01:05.250". */
char *cpu_time_text(int64_t ms);
/* Local time, in the strftime() format of SLURM_TIME_FORMAT if that has one. `ms` is since 1970,
 * and 0 gives `otherwise`. */
char *moment_text(int64_t ms, const char *otherwise);
