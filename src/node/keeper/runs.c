#include "node/keeper/runs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "core/job/selector.h"

#define HISTORY_FILE "ended-runs"
#define OLDER_SUFFIX ".old"

enum {
    FULL_HISTORY_BYTES = 1 << 20, /* then it becomes the older file, and a new one is begun */
    LARGEST_HISTORY_BYTES = 64 << 20
};

static const struct field run_fields[] = {
    FIELD(1, run, id),
    FIELD(2, run, state),
    FIELD(3, run, name),
    FIELD(4, run, directory),
    FIELD(5, run, argv),
    STRUCT_FIELD(6, run, request, request_fields),
    FIELD(7, run, gpus),
    FIELD(8, run, submitted_ms),
    STRUCT_FIELD(9, run, outcome, outcome_fields),
    {0},
};

void run_free(struct run *run)
{
    pack_release(run_fields, run);
    text_replace(&run->record_path, NULL);
}

void runs_free(struct runs *runs)
{
    FOR_EACH(run, runs)
        run_free(run);
    free(runs->items);
    *runs = (struct runs){0};
}

struct process run_keeper(const struct run *run)
{
    return (struct process){.pid = (pid_t)run->outcome.keeper_pid,
                            .born = run->outcome.keeper_born};
}

/* The environment is left out, since it may hold secrets. */
static struct run run_of(const struct launch *launch, const struct outcome *outcome, int64_t state)
{
    struct run run = {
        .id = launch->run_id,
        .state = state,
        .name = text_copy(launch->spec.name),
        .directory = text_copy(launch->context.directory),
        .request = launch->spec.request,
        .idle = launch->spec.idle,
        .gpus = outcome->started_ms ? lot_indexes(&launch->lot) : NULL,
        .submitted_ms = launch->run_began_ms,
    };
    strings_add_all(&run.argv, launch->spec.argv.items);
    pack_copy(outcome_fields, outcome, &run.outcome);
    if (outcome->sizing.lot_mib)
        run.request.gpu_mem_mib = outcome->sizing.lot_mib;
    return run;
}

void runs_add_ended(const struct launch *launch, const struct outcome *outcome)
{
    if (!launch->run_id)
        return;
    AUTO(run) run = run_of(launch, outcome, outcome->state);
    AUTO(buffer) bytes = {0};
    pack_onto_run(run_fields, &run, &bytes);
    AUTO_FREE char *path = path_join(launch->local_dir, HISTORY_FILE);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    struct stat ours, named;
    /* Of those who find it full at once, only one may rename it. */
    if (fd_append_whole(fd, &bytes) && lseek(fd, 0, SEEK_CUR) > FULL_HISTORY_BYTES &&
        flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &ours) == 0 && stat(path, &named) == 0 &&
        ours.st_ino == named.st_ino) {
        AUTO_FREE char *older = text_format("%s" OLDER_SUFFIX, path);
        rename(path, older);
    }
}

void runs_parse_history(const struct buffer *bytes, struct runs *runs)
{
    AUTO(error) ignored = {0};
    for (size_t offset = 0; offset < bytes->size;) {
        struct run *run = LIST_ADD(runs);
        bool is_whole = unpack_from_run(run_fields, bytes, &offset, run, &ignored);
        if (is_whole && job_is_run(run->id) && job_has_finished(run->state) &&
            run->state < JOB_STATE_COUNT)
            continue;
        run_free(run);
        runs->count--;
        if (!is_whole)
            return;
    }
}

static void add_history(const char *local_dir, const char *name, struct runs *runs)
{
    AUTO_FREE char *path = path_join(local_dir, name);
    AUTO(buffer) bytes = {0};
    AUTO(error) ignored = {0};
    if (file_read(path, LARGEST_HISTORY_BYTES, &bytes, &ignored))
        runs_parse_history(&bytes, runs);
}

static void add_live(const char *path, const char *suffix, struct runs *runs)
{
    AUTO(record) record = {0};
    if (!record_is_locked(path) || !record_read(path, &record) || !record.launch.run_id ||
        !record.outcome.keeper_pid)
        return;
    record_apply_update(&record);
    struct run *run = LIST_ADD(runs);
    *run = run_of(&record.launch, &record.outcome,
                  record.outcome.started_ms ? JOB_RUNNING : JOB_PENDING);
    run->outcome.has_exit_code = false;
    run->record_path = text_slice(path, strlen(path) - strlen(suffix));
}

static void add_all_live(const char *local_dir, const char *suffix, struct runs *runs)
{
    AUTO_FREE char *directory = path_join(local_dir, RUNS_DIRECTORY);
    AUTO(strings) names = {0};
    list_directory(directory, &names);
    FOR_EACH(name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        if (text_equal(strchrnul(*name, '.'), suffix))
            add_live(path, suffix, runs);
    }
}

void runs_read_started(const char *local_dir, struct runs *runs)
{
    add_all_live(local_dir, "", runs);
}

char *run_find_record(const struct run *run)
{
    if (!run->record_path)
        return NULL;
    if (record_is_locked(run->record_path))
        return text_copy(run->record_path);
    AUTO_FREE char *waiting = text_format("%s" WAITING_SUFFIX, run->record_path);
    return record_is_locked(waiting) ? text_copy(waiting) : NULL;
}

/* A run has several entries if it has waited, ended while we read, or ran again after a fault under
 * MPS. The later one comes last. */
static int by_id(const void *a, const void *b)
{
    const struct run *x = a, *y = b;
    int order = three_way(x->id, y->id);
    if (!order)
        order = three_way(x->submitted_ms, y->submitted_ms);
    return order ? order : three_way(x->state, y->state);
}

void runs_read(const char *local_dir, int64_t since_ms, struct runs *runs)
{
    add_all_live(local_dir, WAITING_SUFFIX, runs);
    runs_read_started(local_dir, runs);
    if (since_ms != INT64_MAX) {
        add_history(local_dir, HISTORY_FILE OLDER_SUFFIX, runs);
        add_history(local_dir, HISTORY_FILE, runs);
    }
    if (runs->count)
        qsort(runs->items, runs->count, sizeof *runs->items, by_id);
    size_t kept = 0;
    FOR_EACH(run, runs) {
        bool has_later = run + 1 < runs->items + runs->count && run[1].id == run->id;
        if (has_later || (!run->record_path && run->outcome.ended_ms <= since_ms))
            run_free(run);
        else
            runs->items[kept++] = *run;
    }
    runs->count = kept;
}
