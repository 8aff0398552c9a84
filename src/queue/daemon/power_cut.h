/* Finds the jobs whose output a power cut may have lost.
 *
 * That a job is done is synced to the store at once, but what it wrote stays in memory for half a
 * minute or so. Syncing that too would slow every job. So the store has the time up to which the
 * files of ended jobs have reached the disk. The daemon moves it on as time passes, and when it
 * exits in order. If the next boot finds jobs that ended after that time, it marks them. */
#pragma once

#include "queue/daemon/queue.h"

/* Initialise with zeros. */
struct writeback_watch {
    int64_t due_ms; /* when to move that time on; 0 if no job has ended since it */
};

/* Call it when the store has been opened. After a reboot, it marks those jobs. */
void power_cut_mark_jobs(struct queue *queue);
/* Call it in each turn, just before the commit. */
void writeback_watch_if_due(struct writeback_watch *watch, struct store *store);
int64_t writeback_watch_deadline(const struct writeback_watch *watch);
/* Call it at an orderly exit. It commits. */
void writeback_watch_end(struct store *store);
