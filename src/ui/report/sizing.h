/* Round figures to ask for, written as options take them. */
#pragma once

#include "core/job/units.h"

/* The lot to suggest for a peak of `mib`: 10% more (at least 128 MiB more), rounded up. */
int64_t lot_for_peak(int64_t mib);
/* The next of 1m, 2m, 5m, 10m, ... 1h, 2h, ... and then whole days. */
int64_t round_time_up(int64_t seconds);
struct label size_option(int64_t mib); /* "768M", "1.5G" */
