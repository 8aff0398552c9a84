/* What `gpulot pick` knows of the picks that a script has already made. */
#pragma once

#include "base/process.h"
#include "node/machine/machine.h"

/* The file that lists the picks made for `user`. Whoever holds them removes it when `user` ends. */
char *earlier_picks_path(const struct machine *machine, const struct process *user);
/* Adds to that file that `numbers` were chosen under the present CUDA_VISIBLE_DEVICES, and that
 * `holder` holds them. */
bool earlier_picks_add(const char *path, const char *numbers, pid_t holder, struct error *err);
/* Ends the oldest of the picks in that file that printed `numbers`, or all of them for NULL.
 * Returns how many, once their GPUs are free. */
int earlier_picks_release(const char *path, const char *numbers);
/* If CUDA_VISIBLE_DEVICES is what a pick printed for one of our ancestors, sets it back to the
 * value that it had then, both in `machine` and in this process. */
void earlier_picks_restore_choice(struct machine *machine);
/* Fails if the claims that last until `user` ends leave too little for `demand`, so that waiting
 * would never end. */
bool earlier_picks_leave_room(struct machine *machine, const struct process *user,
                              const struct demand *demand, struct error *err);
