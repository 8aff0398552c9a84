/* Finds out what this machine supports by trying each feature. Anything that might hang runs in a
 * child process with a timeout. */
#pragma once

#include "ui/doctor/checkup.h"

/* Runs every check and fills in `findings`. Zero the struct and set the timeout first. */
void checkup_run(struct checkup *checkup);
