/* The parameters of a sweep. Each --param and each --params file is an axis, and the sweep has a
 * point for each combination of one row from every axis. */
#pragma once

#include "core/job/values.h"

struct axis {
    struct strings names;
    struct strings cells; /* row after row; empty for a --param until param_grid_expand() */
    int64_t rows;
    char *list; /* for a --param, the text after its '=' */
};

void axis_free(struct axis *axis);

struct param_grid {
    LIST(struct axis);
    struct strings names;   /* of all the axes, in order */
    struct strings varying; /* those that have more than one value, after param_grid_expand() */
};

void param_grid_free(struct param_grid *grid);

/* Adds the axis of a --param, such as "lr=1e-3,1e-1" or "seed=0-9". It only counts the values. */
bool param_grid_add_list(struct param_grid *grid, const char *text, struct error *err);
/* Moves `axis` into the grid and zeroes it. Fails if a name is invalid or is already there. */
bool param_grid_add_axis(struct param_grid *grid, struct axis *axis, struct error *err);
/* The number of points, which may be far too large for an integer. */
double param_grid_size(const struct param_grid *grid);
/* Spells out the ranges. Call it once, when all axes are added and the size is acceptable. */
void param_grid_expand(struct param_grid *grid);
/* Sets the parameters in `values` to those of a point, and adds the ones that vary to its
 * differences. The last axis varies fastest. */
void param_grid_point(const struct param_grid *grid, int64_t index, struct job_values *values);
