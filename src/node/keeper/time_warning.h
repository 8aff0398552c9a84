/* The line that tells someone at a terminal that their job will soon reach its time limit. */
#pragma once

#include "node/keeper/running_job.h"

/* How long before the limit the next warning is due, for a job that has `left_ms` of it left; 0 if
 * no more is. They come 10 minutes and 1 minute before it, or halfway through a shorter limit. */
int64_t time_warning_next_ms(int64_t limit_seconds, int64_t left_ms);
/* Writes the warning to a terminal, which may be in raw mode. */
void time_warning_print(const struct keeper *keeper, int terminal, int64_t seconds_left);
/* The same for the terminal of a `gpulot run`, if it has one. It never waits. */
void time_warning_print_here(const struct keeper *keeper, int64_t seconds_left);
