/* For `gpulot pick`: a detached process that does nothing but hold a lot while another lives. */
#pragma once

#include "base/process.h"
#include "node/machine/lot.h"

/* Finds the script that called this process, skipping any subshell or wrapper inside its $(...). */
bool lot_holder_find_caller(struct process *caller);
/* Replaces a subshell by the shell that forked it. False if it is not one. */
bool lot_holder_leave_subshell(struct process *shell);
/* The lot's GPUs as the caller's CUDA_VISIBLE_DEVICES must name them, or NULL. */
char *lot_holder_cuda_numbers(const struct machine *machine, const struct lot *lot,
                              struct error *err);
/* Starts the process that holds the lot until `user` exits, or for at most `seconds` if that is not
 * 0, and adds the pick of `numbers` to `picks_path`. That file is removed when `user` exits. */
bool lot_holder_start(struct lot *lot, const struct process *user, const char *picks_path,
                      const char *numbers, int64_t seconds, struct error *err);
