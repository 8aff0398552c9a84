/* What `gpulot pick` knows of the picks that a script has already made. */
#pragma once

#include "base/process.h"
#include "node/machine/machine.h"

/* The file that lists the picks made for `user`. Whoever holds them removes it when `user` ends. */
char *earlier_picks_path(const struct machine *machine, const struct process *user);
/* Adds to that file that `numbers` were chosen under the present CUDA_VISIBLE_DEVICES. */
bool earlier_picks_add(const char *path, const char *numbers, struct error *err);
/* If CUDA_VISIBLE_DEVICES is what a pick printed for one of our ancestors, sets it back to the
 * value that it had then, both in `machine` and in this process. */
void earlier_picks_restore_choice(struct machine *machine);
/* Fails if the claims that last until `user` ends leave too little for `demand`, so that waiting
 * would never end. */
bool earlier_picks_leave_room(struct machine *machine, const struct process *user,
                              const struct demand *demand, struct error *err);
