/* A job with GPUs 1 and 3 of four, or with the first so many of those. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "cap/count.h"
#include "node/container/job.h"

static inline struct container_job example_job(size_t gpu_count, bool kernel_fenced)
{
    struct count count = {mmap(NULL, count_offset(gpu_count, COUNT_SLOTS), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                          gpu_count, -1};
    count.file->kernel_fenced = kernel_fenced;
    struct container_job job = {allocate(1, sizeof count),
                                .device_dir = text_copy("/dev"),
                                .indexes = text_slice("1,3", gpu_count ? 2 * gpu_count - 1 : 0),
                                .label = text_copy("7-a"),
                                .inside = text_copy("/.gpulot/7-9"),
                                .library = text_copy("/a,b/$cap.so"),
                                .preload_file = text_copy("/state/preload")};
    for (int index = 0; index < 4; index++) {
        size_t place = (size_t)index / 2;
        bool is_own = index % 2 && place < gpu_count;
        strings_take(is_own ? &job.nodes : &job.other_nodes, text_format("/dev/nvidia%d", index));
        if (is_own) {
            count.file->gpus[place].index = index;
            snprintf(count.file->gpus[place].uuid, sizeof count.file->gpus->uuid, "GPU-%d", index);
        }
    }
    *job.count = count;
    strings_add(&job.count_files, "/state/1.count");
    return job;
}
