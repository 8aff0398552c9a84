/* The parts of a frame. Each is a pure function that goes on from the screen's current row. */
#pragma once

#include "core/job/units.h"
#include "ui/top/scene.h"
#include "ui/top/screen.h"

/* draw_gpus.c */
struct label short_size_label(int64_t mib); /* in five columns: "5.9G", "512M" */
void draw_memory_bar(struct screen *screen, const struct card *card, int columns);
/* In at most so many rows, with their heading. */
void draw_cards(struct screen *screen, const struct scene *scene, int rows);
/* One row on the processes that are under no claim, which is empty if there are none. */
void draw_foreign_row(struct screen *screen, const struct scene *scene);
void draw_tenants(struct screen *screen, const struct scene *scene, int rows);

/* draw_jobs.c */
char *job_label(const struct job_view *job); /* its name, and its index in an array */
char *job_remark(const struct job_view *job, int64_t now_ms); /* or NULL */
struct label batch_ids_label(const struct batch_view *batch);
/* "30 running, 48 waiting, 2 held" */
char *describe_unfinished(const struct batch_view *counts);

/* The columns of a table of batches or jobs. */
struct table_shape {
    int id_columns; /* for an id, or a batch's two */
    bool names_users;
    int64_t now_ms;
};

/* These leave the row open. */
void draw_batch_heading(struct screen *screen, const struct table_shape *shape);
void draw_batch(struct screen *screen, const struct table_shape *shape,
                const struct batch_view *batch);
void draw_job_heading(struct screen *screen, const struct table_shape *shape);
void draw_job(struct screen *screen, const struct table_shape *shape, const struct job_view *job);
struct table_shape table_shape_for(const struct answer *summary, bool names_users, int64_t now_ms);

/* draw_top.c: the whole frame. Returns how many rows its scrolling list has. */
int draw_top(struct screen *screen, const struct scene *scene, bool with_keys);

/* draw_queue.c: what `gpulot queue` prints when the jobs are too many for a line each. `jobs` has
 * the first that run, and the first that waits in each of the first batches. */
void draw_queue(struct screen *screen, const struct answer *summary, const struct answer *jobs,
                const struct table_shape *shape);
