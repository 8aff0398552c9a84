/* Job arrays, written as in Slurm: "0-99", "1,3,8-20:4", "1-5000%30". */
#pragma once

#include "core/job/spec.h"

enum {
    MOST_ARRAY_TASKS = 1000000,
    LARGEST_ARRAY_INDEX = 4000000
};

struct array {
    LIST(int64_t);   /* the indexes, ascending, each once */
    int64_t step;    /* of an array written as one stepped range; otherwise 1 */
    int64_t at_once; /* the limit after '%', or 0 */
};

/* Fills a zeroed `array`. Fails on bad syntax, or if it exceeds the limits above. */
bool array_parse(const char *text, struct array *array, struct error *err);
/* All zeros for an array with no index. */
struct array_shape array_shape_of(const struct array *array);
void array_free(struct array *array);
