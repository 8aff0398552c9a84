/* The USER_JOB_WRAPPER, which acts as the keeper of one slot's job. It never writes
 * $_CONDOR_WRAPPER_ERROR_FILE, because the job would then be matched with the same machine again
 * and again. Instead it asks the startd to hold the job, or else exits with a message. */
#pragma once

#include "node/keeper/launch.h"

/* Run under this name, gpulot acts as `gpulot condor wrap`. */
#define WRAPPER_NAME "gpulot-condor-wrap"

/* Runs `argv` and returns the exit status. If the job died of a signal, that is in `*signal`. */
int condor_wrap(const struct strings *argv, int *signal);
