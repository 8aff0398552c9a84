/* A step is what one srun starts inside a job. Pure functions work out its tasks, its part of the
 * job's CPUs and GPUs, and what each task sees. */
#pragma once

#include "compat/sbatch/settings.h"

struct step {
    int64_t id;
    int64_t tasks;
    int64_t job_cpus;
    struct strings job_gpus; /* as CUDA_VISIBLE_DEVICES names them */
    int64_t cpus;            /* how many of the job's it needs to itself, */
    int64_t held_gpus;       /* and likewise */
    int64_t gpu_count;       /* how many it uses, held or not */
    struct strings gpus;     /* which: the caller chooses */
    /* At most one of these binds each task to part of `gpus`. */
    int64_t gpus_per_task;
    int64_t tasks_per_gpu;
    struct strings gpu_map; /* a place in `gpus` for each task, in rotation */
};

/* Fills a zeroed `step`, but for `id` and `gpus`, from srun's options and the job's variables. */
bool step_plan(const struct slurm_settings *settings, const struct strings *env, struct step *step,
               struct error *err);
/* Turns the script's environment into the one that all of the step's tasks share... */
void step_environment(const struct slurm_settings *settings, const struct step *step,
                      struct strings *env);
/* ...and that into one task's. */
void step_task_environment(const struct step *step, int64_t task, struct strings *env);
void step_free(struct step *step);

/* A variable as a number of 0 or more. */
int64_t env_number(const struct strings *env, const char *name, int64_t otherwise);
