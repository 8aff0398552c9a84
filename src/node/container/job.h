/* What a job's containers need to know of it. */
#pragma once

#include "base/text.h"

struct container_job {
    struct count *count;        /* which has the job's GPUs */
    struct strings nodes;       /* the device node of each */
    struct strings other_nodes; /* those of the machine's other GPUs */
    char *device_dir;
    char *indexes; /* as in GPULOT_GPUS */
    char *label;
    char *inside; /* where in a container the library and the count files go */
    char *library, *preload_file;
    struct strings count_files; /* this job's, and those of the jobs around it */
};

/* Fills in `count` from that file, and `count_files` from the environment. False if it is gone. */
bool container_job_open_counts(struct container_job *job, const char *count_path);
void container_job_free(struct container_job *job);
