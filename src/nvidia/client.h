/* Uses a GPU as a job would, for `gpulot doctor` and the daemon's probe. These start CUDA in this
 * process, and can hang. An error names the call that failed, and its number is EIO if a fault of
 * the GPU can cause it. */
#pragma once

#include "base/error.h"

bool nvidia_client_count_gpus(int *count, struct error *err);
/* Makes a context on the first GPU, allocates `bytes` there and sets each to `value`. The rest need
 * that context. */
bool nvidia_client_fill(size_t bytes, unsigned char value, uint64_t *address, struct error *err);
bool nvidia_client_read(uint64_t address, size_t bytes, void *copy, struct error *err);
/* The size of the GPU, as CUDA shows it to this process. */
bool nvidia_client_total_bytes(size_t *bytes, struct error *err);
/* Whether an allocation of this size fails for lack of memory. */
bool nvidia_client_is_refused(size_t bytes);
/* Makes a context on the first GPU, writes 1 MiB there, and checks it by reading it back. */
bool nvidia_client_test_memory(struct error *err);
