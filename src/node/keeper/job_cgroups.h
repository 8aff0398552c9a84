/* The keeper's part in the cgroups that the system daemon has made for a job. */
#pragma once

#include "node/keeper/launch.h"

#define CGROUP_TOP "/sys/fs/cgroup"

/* Moves a process, or with 0 this one, into the cgroup in `directory`. */
bool cgroup_add_process(const char *directory, pid_t pid, struct error *err);
/* Adds the words of the file `name` in each of these cgroups. */
void cgroups_read_words(const struct strings *directories, const char *name, struct strings *words);

/* Whether one of the job's cgroups has been removed, which is not the job's fault. */
bool job_cgroups_are_gone(const struct launch *launch);
/* If the kernel has killed any of the job's processes for lack of host memory, says so in the
 * outcome of the ended job. The job has then failed, even if its command exited with 0. */
void job_cgroups_note_oom_kill(const struct launch *launch, struct outcome *outcome);
