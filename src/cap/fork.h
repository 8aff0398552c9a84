/* A forked child cannot use its parent's GPU memory. Each of these forgets its file's state,
 * without reading it: another thread may have been changing it at the moment of the fork. */
#pragma once

void accounts_after_fork(void);
void records_after_fork(void);
void contexts_after_fork(void);
void pools_after_fork(void);
void fork_locks_after_fork(void);
