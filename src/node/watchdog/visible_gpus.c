#include "node/watchdog/visible_gpus.h"

#include <stdio.h>

#include "cap/visible.h"

void watchdog_visible_gpus(const struct watchdog_gpu *gpus, size_t gpu_count, bool kernel_fenced,
                           struct strings *uuids)
{
    AUTO_FREE struct count_file *file = allocate(1, sizeof *file + gpu_count * sizeof *file->gpus);
    file->kernel_fenced = kernel_fenced;
    for (size_t i = 0; i < gpu_count; i++) {
        snprintf(file->gpus[i].uuid, sizeof file->gpus[i].uuid, "%s", gpus[i].uuid);
        file->gpus[i].index = gpus[i].index;
    }
    struct visible visible =
        visible_choose(&(struct count){file, gpu_count}, getenv(VISIBLE_VARIABLE));
    for (int i = 0; i < visible.count; i++)
        strings_add(uuids, gpus[visible.places[i]].uuid);
}
