/* Which of a job's GPUs a value of CUDA_VISIBLE_DEVICES stands for. */
#pragma once

#include "cap/count.h"

#define VISIBLE_VARIABLE "CUDA_VISIBLE_DEVICES"
/* The value that was replaced at an exec. The log is told of it when CUDA starts: at the exec,
 * standard error may belong to a command whose output a script reads. */
#define CORRECTED_VARIABLE "GPULOT_CORRECTED_DEVICES"

enum {
    VISIBLE_LIST_SIZE = COUNT_MOST_GPUS * sizeof((struct count_gpu){0}.uuid) + 1
};

struct visible {
    int places[COUNT_MOST_GPUS]; /* in the job's list of GPUs */
    int count;
    bool corrected; /* the value asked for something that the job does not have */
};

/* `value` is NULL if the variable is not set. */
struct visible visible_choose(const struct count *count, const char *value);

enum visible_spelling {
    VISIBLE_BY_NUMBER, /* as NVML numbers them in this job; an unfenced MIG instance has no number
                        */
    VISIBLE_BY_UUID,
};

/* Writes a value of the variable that names those GPUs. */
void visible_write(const struct count *count, const struct visible *visible,
                   enum visible_spelling spelling, char list[VISIBLE_LIST_SIZE]);

/* Whether a program that reads `value` for itself, beside NVML's list of GPUs, finds the same GPUs
 * as visible_choose() does. */
bool visible_is_plain(const struct count *count, const char *value);

/* How NVML has to number the GPUs for such a program to be right about a value that is not plain.
 * The program takes the numbers in the value up to the first that NVML does not have. */
struct renumbering {
    bool is_possible;
    unsigned device_count;
    struct visible visible;
    unsigned numbers[COUNT_MOST_GPUS]; /* for each of the visible GPUs */
};

/* `device_count` is NVML's true count, which is kept if it will do. */
struct renumbering visible_renumber(const struct count *count, const char *value,
                                    unsigned device_count);
