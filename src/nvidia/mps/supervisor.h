/* A warden is the process that starts one MPS service, and stops it when no job has used it for a
 * moment. It belongs to no job and to no daemon, so it outlives them both. */
#pragma once

#include "base/error.h"

/* Its name among processes. */
#define MPS_SUPERVISOR_NAME "gpulot-mps"

/* The server sees the card with this UUID alone. False, with nothing done, unless `lock_fd` is the
 * directory's lock. */
bool mps_supervisor_serve(const char *directory, const char *uuid, int lock_fd);
