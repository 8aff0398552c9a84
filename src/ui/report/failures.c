/* Failures are grouped if they have the same cause, need the same retry command, and their logs end
 * in the same message, ignoring numbers, paths and quoted text. */

#include "ui/report/failures.h"

#include <inttypes.h>
#include <signal.h>

#include "node/keeper/keeper.h"
#include "ui/report/shortfall.h"
#include "ui/report/sizing.h"

enum {
    MOST_SINGLE_FAILURES = 4, /* more one-job groups than this with the same ending are merged */
    SHOWN_OF_MIXED = 5,
    MOST_RETRY_RANGES = 8,
    LAST_STANDARD_SIGNAL = 31
};

static bool is_about_lot(enum cause cause)
{
    return cause == CAUSE_HIT_LOT || cause == CAUSE_OVER_MEMORY || cause == CAUSE_DONE_HIT_LOT;
}

static bool is_about_card(enum cause cause)
{
    return cause == CAUSE_CARD_FULL || cause == CAUSE_DONE_CARD_FULL;
}

/* If gpulot stopped the job, its last log line says nothing about why, so use the reason
 * instead. */
static const char *message_of(const struct past_job *job)
{
    return job->cause == CAUSE_EXIT || job->cause == CAUSE_SIGNAL ? job->error_line : job->reason;
}

static void add_ending(const struct past_job *job, struct buffer *key)
{
    int64_t detail = is_about_lot(job->cause) ? (job->is_auto ? AUTO_MIB : job->request.gpu_mem_mib)
                     : job->cause == CAUSE_TIME_LIMIT  ? job->request.time_seconds
                     : job->cause == CAUSE_HOST_MEMORY ? job->request.mem_mib
                                                       : job->exit_code;
    buffer_printf(key, "%" PRId64 " %d %" PRId64 " %s ", job->uid, job->cause, detail,
                  or_empty(job->remedy));
    /* Jobs are grouped separately for each set of processes that filled the card. */
    if (is_about_card(job->cause))
        buffer_printf(key, "%" PRIu64 " ", job->culprits_key);
}

/* One flag for each job in the history: whether to ignore its message when grouping. */
struct marks {
    const struct history *history;
    bool *set;
};

static bool *mark_of(const struct marks *marks, const struct past_job *job)
{
    return &marks->set[job - marks->history->items];
}

static void key_of_failure(const struct past_job *job, const void *marks, struct buffer *key)
{
    if (!job->cause)
        return;
    add_ending(job, key);
    if (job_is_run(job->id)) /* apart from the jobs that `retry` can take */
        buffer_add_text(key, RUN_ID_PREFIX);
    if (*mark_of(marks, job))
        buffer_add_text(key, "\n");
    else
        add_message_pattern(key, message_of(job));
}

static void key_of_marked(const struct past_job *job, const void *marks, struct buffer *key)
{
    if (*mark_of(marks, job))
        add_ending(job, key);
}

static void mark_the_mixed(const struct marks *marks)
{
    AUTO(groups) alike = {0};
    AUTO(groups) odd = {0};
    groups_make(&alike, marks->history, key_of_failure, marks);
    FOR_EACH(group, &alike)
        *mark_of(marks, group->items[0]) = group->count == 1;
    groups_make(&odd, marks->history, key_of_marked, marks);
    FOR_EACH(group, &odd)
        FOR_EACH(job, group)
            *mark_of(marks, *job) = group->count > MOST_SINGLE_FAILURES;
}

static void list_messages(struct failure *failure)
{
    const struct group *jobs = &failure->jobs;
    for (size_t i = (size_t)larger((int64_t)jobs->count - SHOWN_OF_MIXED, 0); i < jobs->count;
         i++) {
        AUTO_FREE char *message = text_printable(message_of(jobs->items[i]));
        strings_take(&failure->lines,
                     text_format("job %s: %s", job_id_label(jobs->items[i]->id).text, message));
    }
}

static char *title_of(const struct past_job *job, bool is_mixed)
{
    struct label lot =
        job->is_auto ? (struct label){"automatic size"} : size_label(job->request.gpu_mem_mib);
    switch (job->cause) {
    case CAUSE_SIGNAL:
        return text_format("killed by signal %" PRId64 " (%s)", job->signal,
                           strsignal((int)job->signal));
    case CAUSE_HIT_LOT:
        return text_format("failed after being refused GPU memory, in a lot of %s", lot.text);
    case CAUSE_DONE_HIT_LOT:
        return text_format("exited with 0 after being refused GPU memory, in a lot of %s",
                           lot.text);
    case CAUSE_CARD_FULL:
    case CAUSE_DONE_CARD_FULL:
        return text_format("%s after the driver refused GPU memory that the lot had room for",
                           job->cause == CAUSE_CARD_FULL ? "failed" : "exited with 0");
    case CAUSE_DONE_LEFTOVERS:
        return text_copy("exited with 0 before its background work had finished");
    case CAUSE_OVER_MEMORY:
        return text_format("killed for exceeding its GPU memory limit of %s", lot.text);
    case CAUSE_HOST_MEMORY:
        return text_copy(job->reason);
    case CAUSE_IDLE:
        return text_copy("ended for holding a GPU without using it");
    case CAUSE_TIME_LIMIT:
        return text_format("reached the time limit of %s",
                           duration_label(job->request.time_seconds).text);
    case CAUSE_NO_START:
    case CAUSE_LOST:
        return text_format("%s%s%s", job->cause == CAUSE_LOST ? "lost" : "could not start",
                           job->reason && !is_mixed ? ": " : "",
                           is_mixed ? "" : or_empty(job->reason));
    case CAUSE_DEPENDENCY:
        return text_format("never ran: %s", job->reason);
    default:
        return text_format("exit code %" PRId64, job->exit_code);
    }
}

static char *hint_of(const struct past_job *job)
{
    int64_t signal = job->signal ? job->signal : job->exit_code - 128;
    if (is_about_card(job->cause))
        return job->culprits
                   ? text_format("not the job's fault: %s", job->culprits)
                   : text_copy("the card was full, and gpulot could not see who was using it");
    if (job->remedy)
        return text_copy(job->remedy);
    if (job->had_gpu_leftovers)
        return text_copy("a process that the job left on the GPU was ended; " LEFTOVERS_ADVICE);
    if (job->cause == CAUSE_LOST)
        return text_copy("a lost job may have done some or all of its work");
    if (job->cause == CAUSE_DEPENDENCY)
        return text_copy("retry the jobs that these depend on first, then these");
    if (job->cause != CAUSE_EXIT && job->cause != CAUSE_SIGNAL)
        return NULL;
    if (signal == SIGKILL)
        return text_copy(
            "gpulot did not send this SIGKILL; the kernel often does when the host runs out of "
            "memory, which giving jobs --mem helps to prevent");
    if (job->cause == CAUSE_EXIT && signal > 0 && signal <= LAST_STANDARD_SIGNAL)
        return text_format("a shell gives this code when a program dies of signal %" PRId64 " (%s)",
                           signal, strsignal((int)signal));
    return job->exit_code == EXIT_NOT_FOUND
               ? text_copy("a shell gives this code when a command is not found")
               : NULL;
}

static bool enlarge_lot(struct failure *failure, const struct history *history,
                        struct buffer *options)
{
    struct shortfall shortfall = {0};
    FOR_EACH(job, &failure->jobs)
        shortfall_add(&shortfall, *job);
    struct larger_lot lot = shortfall_suggest_lot(&shortfall, history);
    AUTO(buffer) hint = {0};
    buffer_printf(&hint, "needed at least %s", size_label(shortfall.need_mib).text);
    if (!lot.exists)
        buffer_printf(&hint, ", and the GPU has only %s", size_label(lot.most_mib).text);
    else if (!group_last(&failure->jobs)->is_auto)
        buffer_add_text(&hint, "; with --gpu-mem auto, a lot grows as needed");
    text_replace(&failure->hint, buffer_take(&hint));
    buffer_printf(options, " --gpu-mem %s", lot.option.text);
    return lot.exists;
}

static void plan_retry(struct failure *failure, const struct history *history)
{
    const struct past_job *example = group_last(&failure->jobs);
    const struct request *request = &example->request;
    AUTO(buffer) command = {0};
    buffer_add_text(&command, "gpulot retry");
    if (failure->cause == CAUSE_DONE_LEFTOVERS) /* the same script would do the same again */
        return;
    if (is_about_lot(failure->cause) && !enlarge_lot(failure, history, &command))
        return;
    if (failure->cause == CAUSE_TIME_LIMIT)
        buffer_printf(&command, " --time %s",
                      duration_label(round_time_up(2 * request->time_seconds)).text);
    int64_t mem_mib = smaller(2 * request->mem_mib, history->room.mem_mib.total);
    if (failure->cause == CAUSE_HOST_MEMORY && mem_mib > request->mem_mib)
        buffer_printf(&command, " --mem %s", size_option(mem_mib).text);
    AUTO(id_ranges) ids = {0};
    group_ids(&failure->jobs, &ids);
    AUTO_FREE char *list = id_ranges_describe(&ids, MOST_RETRY_RANGES);
    if (ids.count <= MOST_RETRY_RANGES)
        buffer_printf(&command, " %s", list);
    else
        buffer_printf(&command, " $(gpulot report --like %" PRId64 "%s)", example->id,
                      or_empty(history->selection));
    if (example->uid == history->uid && !job_is_run(example->id))
        failure->retry = buffer_take(&command);
}

static int by_display_order(const void *a, const void *b)
{
    const struct failure *x = a, *y = b;
    /* Jobs that exited with 0, or failed only through a dependency, come last. */
    int order = three_way(x->cause >= CAUSE_DONE_HIT_LOT, y->cause >= CAUSE_DONE_HIT_LOT);
    if (!order)
        order = past_job_compare_age(group_last(&y->jobs), group_last(&x->jobs));
    if (!order)
        order = three_way((int64_t)y->jobs.count, (int64_t)x->jobs.count);
    return order ? order : three_way(group_last(&x->jobs)->id, group_last(&y->jobs)->id);
}

void failures_find(struct failures *failures, const struct history *history)
{
    AUTO_FREE bool *mixed = allocate(history->count + 1, sizeof *mixed);
    struct marks marks = {history, mixed};
    mark_the_mixed(&marks);
    groups_make(&failures->groups, history, key_of_failure, &marks);
    FOR_EACH(group, &failures->groups) {
        const struct past_job *example = group_last(group);
        struct failure *failure = LIST_ADD(failures);
        *failure = (struct failure){*group, example->cause, *mark_of(&marks, example),
                                    title_of(example, *mark_of(&marks, example)), hint_of(example)};
        plan_retry(failure, history);
        if (failure->is_mixed)
            list_messages(failure);
    }
    if (failures->count)
        qsort(failures->items, failures->count, sizeof *failures->items, by_display_order);
}

void failures_free(struct failures *failures)
{
    FOR_EACH(failure, failures) {
        free(failure->title);
        free(failure->hint);
        free(failure->retry);
        strings_free(&failure->lines);
    }
    free(failures->items);
    groups_free(&failures->groups);
}
