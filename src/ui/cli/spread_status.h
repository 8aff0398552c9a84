/* How `gpulot spread` shows a run. */
#pragma once

#include "cluster/ssh/progress.h"

/* Says on standard error what is wrong with each host, unless `said` has it already. */
void spread_say_problems(const struct spread_progress *progress, struct strings *said);
/* Shows progress until no run holds `lock`. `said` is as above. */
bool spread_follow(struct spread_progress *progress, int lock, struct strings *said,
                   struct error *err);
/* Prints the counts, the hosts, and the jobs that failed or are unknown. */
void spread_print(const struct spread_progress *progress, bool is_running, bool as_json);
