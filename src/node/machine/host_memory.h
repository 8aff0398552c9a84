/* How much more host memory a process could have without anything being killed for it. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct free_host_memory {
    int64_t mib;
    bool is_cgroups; /* a cgroup's limit is tighter than the machine's free memory */
};

struct free_host_memory host_memory_free_for(pid_t pid);
/* The same, with `root` before the paths in /proc and /sys. */
struct free_host_memory host_memory_free_under(const char *root, pid_t pid);
