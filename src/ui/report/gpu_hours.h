/* `report --gpu-hours`: the GPU time of a period, by user and by Unix group. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "queue/protocol/protocol.h"

/* A user or a group. */
struct hours_row {
    int64_t id;
    char *name;
    int64_t gpu_ms;
};

struct hours_rows {
    LIST(struct hours_row); /* the largest first */
};

struct gpu_hours {
    int64_t since_ms, until_ms; /* `since_ms` is 0 for all time */
    int64_t total_ms;
    struct hours_rows users, groups;
};

/* Adds up the daemon's answer. A user's time counts for each group that the user was in, except
 * for a group that has the user's own name. */
void gpu_hours_sum(struct gpu_hours *hours, const struct answer *answer);
void gpu_hours_free(struct gpu_hours *hours);

void gpu_hours_print_text(FILE *out, const struct gpu_hours *hours);
void gpu_hours_print_csv(FILE *out, const struct gpu_hours *hours);
json_t *gpu_hours_json(const struct gpu_hours *hours);
