/* A long queue on one screen: its batches, why they wait, and the jobs that run. */

#include <inttypes.h>

#include "ui/top/draw.h"

static void draw_on_two_rows(struct screen *screen, const char *text)
{
    size_t room = (size_t)larger(screen->width - 2, 1);
    const char *space = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
    if (space) {
        screen_put(screen, PLAIN, "  %.*s", (int)(space - text), text);
        screen_next_row(screen);
    }
    screen_cell(screen, PLAIN, screen->width, "  %s", space ? space + 1 : text);
    screen_next_row(screen);
}

/* Batches often wait for the same reason, so each reason is shown only once. */
static void draw_reason(struct screen *screen, const struct batch_view *batch,
                        const struct answer *jobs, const struct table_shape *shape,
                        struct strings *shown_reasons)
{
    FOR_EACH(job, &jobs->jobs) {
        if (job->id != batch->first_waiting || !job->reason ||
            strings_contain(shown_reasons, job->reason))
            continue;
        AUTO_FREE char *remark = job_remark(job, shape->now_ms);
        AUTO_FREE char *text = text_format("job %s: %s", job_id_label(job->id).text, remark);
        draw_on_two_rows(screen, text);
        strings_add(shown_reasons, job->reason);
    }
}

/* Draws batches with running jobs first, and stops before row `end`. */
static void draw_batches(struct screen *screen, const struct answer *summary,
                         const struct answer *jobs, const struct table_shape *shape, int end)
{
    draw_batch_heading(screen, shape);
    screen_next_row(screen);
    AUTO(strings) shown_reasons = {0};
    int64_t unseen = summary->unfinished_batches;
    for (int running = 1; running >= 0; running--)
        FOR_EACH(batch, &summary->batches) {
            if ((batch->running > 0) != running || screen->row + 4 > end)
                continue;
            draw_batch(screen, shape, batch);
            screen_next_row(screen);
            draw_reason(screen, batch, jobs, shape, &shown_reasons);
            unseen--;
        }
    if (unseen > 0) {
        screen_put(screen, PLAIN, "and %" PRId64 " more batch%s", unseen, unseen == 1 ? "" : "es");
        screen_next_row(screen);
    }
}

static void draw_running(struct screen *screen, const struct answer *jobs, int64_t running,
                         const struct table_shape *shape, int end)
{
    screen_next_row(screen);
    draw_job_heading(screen, shape);
    screen_next_row(screen);
    FOR_EACH(job, &jobs->jobs)
        if (job->state == JOB_RUNNING && screen->row + (running > 1) < end) {
            draw_job(screen, shape, job);
            screen_next_row(screen);
            running--;
        }
    if (running > 0) {
        screen_put(screen, PLAIN, "and %" PRId64 " more running", running);
        screen_next_row(screen);
    }
}

void draw_queue(struct screen *screen, const struct answer *summary, const struct answer *jobs,
                const struct table_shape *shape)
{
    int64_t running = summary->total.running;
    int end = screen->height - 3;
    int for_running = running ? (int)smaller(running + 2, end / 2) : 0;
    draw_batches(screen, summary, jobs, shape, end - for_running);
    if (running)
        draw_running(screen, jobs, running, shape, end);
    AUTO_FREE char *unfinished = describe_unfinished(&summary->total);
    screen_next_row(screen);
    screen_put(screen, PLAIN, "%" PRId64 " jobs: %s", batch_unfinished(&summary->total),
               unfinished);
    screen_next_row(screen);
    screen_put(screen, PLAIN,
               "`gpulot queue --each` lists them all, and `gpulot top` follows them.");
}
