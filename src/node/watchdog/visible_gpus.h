/* The cap library's reading of CUDA_VISIBLE_DEVICES, for gpulot's own commands inside a job. */
#pragma once

#include "node/watchdog/watchdog.h"

/* Adds the UUIDs of those of the job's GPUs that the cap would let this process use. */
void watchdog_visible_gpus(const struct watchdog_gpu *gpus, size_t gpu_count, bool kernel_fenced,
                           struct strings *uuids);
