/* The end of a job's log, as rows of the screen. */

#include <unistd.h>

#include "base/file.h"
#include "base/terminal.h"
#include "queue/client/log.h"
#include "ui/top/watch.h"

enum {
    TAIL_BYTES = 256 << 10,
    TAB_COLUMNS = 8
};

void log_rows(const char *data, size_t size, int columns, struct strings *rows)
{
    AUTO(buffer) text = {0};
    AUTO(buffer) row = {0};
    terminal_sanitize(data, size, true, &text);
    int column = 0;
    size_t line_start = rows->count;
    for (const char *at = or_empty(text.data); *at;) {
        char character[5] = {*at++};
        for (size_t i = 1; i < 4 && (*at & 0xc0) == 0x80; i++)
            character[i] = *at++;
        /* A progress bar writes over itself, and only its last state is kept. */
        if (*character == '\r' && *at && *at != '\n' && *at != '\r') {
            while (rows->count > line_start)
                strings_remove(rows, rows->count - 1);
            buffer_free(&row);
            column = 0;
        }
        if (*character == '\r')
            continue;
        int width = *character == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : columns_of(character);
        if (*character == '\n' || (column && column + width > columns)) {
            strings_take(rows, buffer_take(&row));
            column = 0;
        }
        if (*character == '\n') {
            line_start = rows->count;
            continue;
        }
        if (*character == '\t')
            buffer_printf(&row, "%*s", width, "");
        else
            buffer_add_text(&row, character);
        column += width;
    }
    if (row.size)
        strings_take(rows, buffer_take(&row));
}

static bool read_tail(const struct job_view *job, struct scene *scene, int columns,
                      struct error *err)
{
    if (job_is_run(job->id))
        return error_set(err, "The output of a `gpulot run` goes to where it was started.");
    if (!job->output)
        return error_set(err, "This job is another user's.");
    if (!log_has_begun(job))
        return error_set(err, "This job has not started.");
    off_t size;
    AUTO_CLOSE int fd = log_open(job, scene->log_errors, &size, err);
    if (fd < 0)
        return false;
    AUTO_FREE char *tail = allocate(TAIL_BYTES, 1);
    ssize_t got = size ? pread(fd, tail, TAIL_BYTES, larger(size - TAIL_BYTES, 0)) : 0;
    if (got < 0)
        return error_system(err, "%s", log_path(job, scene->log_errors));
    if (size > TAIL_BYTES)
        strings_add(&scene->log, "(`gpulot logs` prints what came before this)");
    log_rows(tail, (size_t)got, columns, &scene->log);
    return got || error_set(err, "%s is empty.", log_path(job, scene->log_errors));
}

void watch_log(struct scene *scene, int columns)
{
    /* Do not refresh while the user has scrolled back. */
    if (scene->pane != LOG_PANE || scene->scrolled)
        return;
    AUTO(error) err = {0};
    strings_free(&scene->log);
    if (scene->logged.jobs.count)
        read_tail(scene->logged.jobs.items, scene, columns, &err);
    text_replace(&scene->log_problem, text_copy(err.message));
}
