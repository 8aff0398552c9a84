#include "cluster/slurm/pack/results.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

bool result_log_open(struct result_log *log, const struct round *round, const char *owner,
                     struct error *err)
{
    log->path = text_format("%s/results/%s", round->path, owner);
    log->fd = open(log->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return log->fd >= 0 || error_system(err, "cannot make %s", log->path);
}

bool result_log_add(struct result_log *log, const struct result *result, struct error *err)
{
    AUTO(buffer) line = {0};
    buffer_printf(&line, "%" PRId64 "\t%016" PRIx64 "\t%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64,
                  result->task, result->key, job_state_name(result->state), result->id,
                  result->seconds, result->peak_mib);
    const char *const texts[] = {result->script, result->log, result->reason};
    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO_FREE char *safe = text_printable(or_empty(texts[i]));
        buffer_printf(&line, "\t%s", safe);
    }
    buffer_add_text(&line, "\n");
    log->unsynced = true;
    return fd_write_all(log->fd, line.data, line.size) ||
           error_system(err, "cannot write %s", log->path);
}

bool result_log_sync(struct result_log *log, struct error *err)
{
    if (log->unsynced && fdatasync(log->fd) < 0)
        return error_system(err, "cannot write %s", log->path);
    log->unsynced = false;
    return true;
}

void result_log_free(struct result_log *log)
{
    if (log->path)
        fd_close(&log->fd);
    text_replace(&log->path, NULL);
}

static bool parse_line(char *line, struct result *result)
{
    char *fields[9], *end;
    for (size_t i = 0; i < COUNT(fields); i++)
        if (!(fields[i] = strsep(&line, "\t")))
            return false;
    *result = (struct result){.key = strtoull(fields[1], &end, 16),
                              .script = fields[6],
                              .log = fields[7],
                              .reason = fields[8]};
    while (result->state < JOB_STATE_COUNT && !text_equal(fields[2], job_state_name(result->state)))
        result->state++;
    return !*end && result->state < JOB_STATE_COUNT &&
           text_to_integer(fields[0], 0, MOST_TASKS, &result->task) &&
           text_to_integer(fields[3], 0, INT64_MAX, &result->id) &&
           text_to_integer(fields[4], 0, INT64_MAX, &result->seconds) &&
           text_to_integer(fields[5], 0, INT64_MAX, &result->peak_mib);
}

bool results_of_owner(const char *round_path, const char *owner, result_visitor *visit,
                      void *context, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/results/%s", round_path, owner);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_system(err, "cannot read %s", path);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    struct result result;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n';) {
        line[size - 1] = '\0';
        if (parse_line(line, &result))
            visit(&result, owner, context);
    }
    bool read = !ferror(file) || error_system(err, "cannot read %s", path);
    fclose(file);
    return read;
}

bool results_of_round(const char *round_path, result_visitor *visit, void *context,
                      struct error *err)
{
    AUTO_FREE char *directory = path_join(round_path, "results");
    AUTO(strings) owners = {0};
    /* The pack's directory may hold other things than rounds. */
    if (!list_directory(directory, &owners))
        return errno == ENOENT || errno == ENOTDIR ||
               error_system(err, "cannot read %s", directory);
    FOR_EACH(owner, &owners)
        if (!results_of_owner(round_path, *owner, visit, context, err))
            return false;
    return true;
}
