/* The processes of a job whose keeper was killed. They still hold its lot, and nothing watches
 * them.
 *
 * One is known by the record's path in its environment, by a descriptor that it inherited along
 * with the claims, by the keeper's session, or by descent from another. */
#pragma once

#include "base/process.h"
#include "node/keeper/record.h"

/* The descriptor for the job to inherit. */
int orphans_open_mark(const char *record_path);

/* Kills them, and returns how many there were: call it until that is none. `orphans` are processes
 * known to be the job's; it may be NULL. The record must be from this boot. */
size_t orphans_kill(const char *record_path, const struct outcome *outcome,
                    const struct processes *orphans);

/* Does that for each `gpulot run` of this home that was killed. */
void orphans_sweep_runs(const char *local_dir);
/* Kills and waits, for about half a second. Returns whether none is left. */
bool orphans_end(const char *record_path, const struct outcome *outcome);

/* A descriptor of a record that has been removed and that its keeper or its job
 * still has. Otherwise -1, with ENOENT unless a shortage kept it from looking. */
int orphans_reopen_record(const char *record_path);
