/* USER_JOB_WRAPPER: a keeper for the job of one slot.
 *
 * It never writes $_CONDOR_WRAPPER_ERROR_FILE, which would send the job back to be matched with the
 * same machine for ever. It has the startd hold the job, and failing that exits with a message. */
#pragma once

#include "node/keeper/launch.h"

/* The name under which the program is this command. */
#define WRAPPER_NAME "gpulot-condor-wrap"

/* Runs `argv` and returns the exit status. If the job died of a signal, that is in `*signal`. */
int condor_wrap(const struct strings *argv, int *signal);
