#include "ui/cli/labelled_logs.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/terminal.h"
#include "queue/client/log.h"
#include "ui/top/draw.h"

enum {
    FOLLOW_MS = 200,
    CHUNK_BYTES = 64 << 10
};

struct log_position {
    int64_t job;
    off_t offset;
};

struct log_printer {
    bool follows, errors;
    LIST(struct log_position); /* of the jobs that have started and not finished */
    struct id_ranges finished; /* since the last listing began */
    int64_t unreadable, unstarted, with_error_log;
};

static void log_printer_free(struct log_printer *printer)
{
    free(printer->items);
    id_ranges_free(&printer->finished);
}

static struct log_position *position_of(struct log_printer *printer, int64_t job)
{
    FOR_EACH(position, printer)
        if (position->job == job)
            return position;
    struct log_position *position = LIST_ADD(printer);
    *position = (struct log_position){job};
    return position;
}

/* "[7 lr=1e-3] ", or "[7 train] " for a job without values. */
static char *prefix_of(const struct job_view *job)
{
    AUTO_FREE char *label = job_short_label(job);
    AUTO_FREE char *printable = text_printable(label);
    return text_format("[%" PRId64 " %s] ", job->id, printable);
}

/* `*in_line` says whether the last line that was printed has not ended. */
static void print_lines(const char *prefix, const char *data, size_t size, bool *in_line)
{
    for (const char *end = data + size, *next; data < end; data = next) {
        next = memchr(data, '\n', (size_t)(end - data));
        if (!*in_line)
            fputs(prefix, stdout);
        *in_line = !next;
        next = next ? next + 1 : end;
        fwrite(data, 1, (size_t)(next - data), stdout);
    }
}

/* Unless `is_last`, it leaves an unfinished line for the next time, so that lines do not mix. */
static bool print_more(const struct job_view *job, bool errors, bool is_last, off_t *offset,
                       struct error *err)
{
    off_t size;
    AUTO_CLOSE int fd = log_open(job, errors, &size, err);
    if (fd < 0)
        return false;
    if (size < *offset) /* a new attempt has truncated the log */
        *offset = 0;
    AUTO_FREE char *prefix = prefix_of(job);
    char chunk[CHUNK_BYTES];
    bool in_line = false, sanitizes = isatty(STDOUT_FILENO);
    ssize_t got = size ? CHUNK_BYTES : 0;
    while (got == CHUNK_BYTES && (got = pread(fd, chunk, CHUNK_BYTES, *offset)) > 0) {
        size_t taken = (size_t)got;
        const char *line_end = memrchr(chunk, '\n', taken);
        bool is_end = is_last && got < CHUNK_BYTES;
        if (!is_end && (line_end || got < CHUNK_BYTES))
            taken = line_end ? (size_t)(line_end + 1 - chunk) : 0;
        AUTO(buffer) sanitized = {0};
        if (sanitizes)
            taken = terminal_sanitize(chunk, taken, is_end, &sanitized);
        print_lines(prefix, sanitizes ? or_empty(sanitized.data) : chunk,
                    sanitizes ? sanitized.size : taken, &in_line);
        *offset += (off_t)taken;
    }
    if (in_line)
        putchar('\n');
    return got >= 0 || error_system(err, "%s", log_path(job, errors));
}

static void print_job(const struct job_view *job, void *context)
{
    struct log_printer *printer = context;
    struct log_position *position = position_of(printer, job->id);
    bool is_last = !printer->follows || job_has_finished(job->state);
    AUTO(error) err = {0};
    if (!job->output)
        error_set(&err, "it is another user's");
    else if (log_has_begun(job))
        print_more(job, printer->errors, is_last, &position->offset, &err);
    if (err.message) {
        fflush(stdout);
        say("job %" PRId64 ": %s", job->id, err.message);
        printer->unreadable++;
    }
    if (!is_last && !err.message)
        return;
    printer->unstarted += !job->attempt;
    printer->with_error_log += job->attempt && job->error && !printer->errors;
    id_ranges_add(&printer->finished, job->id, job->id);
    LIST_DROP(printer, position);
}

bool print_labelled_logs(struct client *client, const struct id_ranges *ids, bool follow,
                         bool errors, struct error *err)
{
    AUTO(log_printer) printer = {follow, errors};
    AUTO(id_ranges) left = {0};
    AUTO(answer) counts = {0};
    id_ranges_split(ids, ids, &left, NULL);
    while (left.count) {
        struct question list = {
            .ids = left, .filter = follow ? STARTED_JOBS : ANY_JOB, .with_detail = true};
        if (!client_list(client, &list, print_job, &printer, err))
            return false;
        if (fflush(stdout) != 0)
            return error_system(err, "cannot write the output");
        /* Asking again also drops any job that has been pruned. */
        AUTO(question) rest = {.verb = ASK_FIND};
        AUTO(answer) found = {0};
        id_ranges_split(&left, &printer.finished, NULL, &rest.ids);
        id_ranges_free(&printer.finished);
        id_ranges_free(&left);
        if (rest.ids.count && (!client_await(client, &rest.ids, FOLLOW_MS, &counts, err) ||
                               !client_ask(client, &rest, &found, err)))
            return false;
        id_ranges_split(&found.ids, &found.ids, &left, NULL);
    }
    if (printer.unstarted)
        say("%" PRId64 " of the jobs %s not started", printer.unstarted,
            printer.unstarted == 1 ? "has" : "have");
    if (printer.with_error_log)
        say("--stderr prints the separate error logs");
    return !printer.unreadable || error_set(err, "%" PRId64 " log%s could not be read",
                                            printer.unreadable, plural(printer.unreadable));
}
