/* How a batch that is run again recognises its scripts: by path and text, never by position. The
 * keys are stored, so they must not change. */
#pragma once

#include "core/job/array.h"
#include "core/job/spec.h"

/* A hash of a script's path and text. #SBATCH and #GPULOT lines are left out, so that raising every
 * time limit does not rerun the finished scripts. */
uint64_t script_key(const char *real_path, const char *text);
/* The key of one task of the script's array. */
uint64_t script_task_key(uint64_t key, int64_t index);
/* Adds to either key the options that decide what the script computes. The name and the array's
 * bounds count only for a script that reads them, so that others can be renamed, or their arrays
 * extended, without running again. */
uint64_t script_work_hash(uint64_t key, const struct job_spec *spec, struct array_shape shape);

/* Names what ties the script's start to other jobs or to a time, such as "--dependency". Returns
 * NULL if it may start whenever there is room. */
const char *script_start_constraint(const struct job_spec *spec, const struct array *array);
