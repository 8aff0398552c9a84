/* The sizes of automatic lots: learnt from the peaks of earlier jobs, and kept in the store.
 *
 * Automatic jobs of one kind share a lane, whose `gpu_mem_mib` is the least that they need. A job
 * that has outgrown its card moves to a lane with more. Growing is the keeper's part. */
#pragma once

#include "queue/daemon/internal.h"

/* Sets the lane's `gpu_mem_mib` and `kind` for a job that asks for `gpu_mem_mib`. */
void auto_size_choose_lane(struct lane *lane, int64_t gpu_mem_mib, const struct job_spec *spec,
                           const char *directory);

/* The rest do nothing unless the lane or the attempt is automatic. */

/* Sets the demand's lot for the lane's head job. `room` is NULL for the machine with nothing on it.
 */
struct sizing auto_size_demand(struct daemon *daemon, const struct lane *lane,
                               const struct room *room, struct demand *demand);
/* Completes a launch that has its lot. */
void auto_size_describe_launch(struct daemon *daemon, const struct lane *lane,
                               struct launch *launch);
/* Completes a view that has its outcome. */
void auto_size_describe_view(struct daemon *daemon, const struct lane *lane, struct job_view *view);

/* Learns from the running jobs, and moves those that wait on one card while another has room.
 * Returns when to call it again. */
int64_t auto_size_watch(struct daemon *daemon);
/* Learns from an attempt that has ended, and has a job that outgrew its card run again. */
void auto_size_conclude(struct daemon *daemon, struct job *job, struct outcome *outcome);
