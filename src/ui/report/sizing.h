/* Round figures to ask for, written as options take them. */
#pragma once

#include "core/job/units.h"

/* A lot for a job whose peak was `mib`: a tenth more, 128 MiB at least, and then rounded up. */
int64_t lot_for_peak(int64_t mib);
/* The next of 1m, 2m, 5m, 10m, ... 1h, 2h, ... and then whole days. */
int64_t round_time_up(int64_t seconds);
struct label size_option(int64_t mib); /* "768M", "1.5G" */
