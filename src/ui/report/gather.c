#include "ui/report/gather.h"

#include <unistd.h>

#include "base/clock.h"
#include "node/keeper/nested.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/limits.h"
#include "node/machine/survey.h"
#include "ui/report/log_tail.h"

enum {
    DRIVER_TIMEOUT_MS = 10000,
    SEARCHED_LINES = 12 /* a script may print a few more lines after the error */
};

static void note_batch(const struct job_view *job, void *batches)
{
    id_ranges_add(batches, job->batch, job->batch);
}

/* A batch's ids are consecutive, so the listing can stop at the first job of a later batch. */
static bool add_batches(struct client *client, struct id_range batches, struct id_ranges *ids,
                        struct error *err)
{
    AUTO(question) list = {.verb = ASK_LIST};
    AUTO(answer) page = {0};
    id_ranges_add(&list.ids, batches.first, INT64_MAX);
    do {
        if (!client_ask(client, &list, &page, err))
            return false;
        FOR_EACH(job, &page.jobs) {
            if (job->batch > batches.last)
                return true;
            list.after_id = job->id;
            if (job->batch >= batches.first)
                id_ranges_add(ids, job->id, job->id);
        }
    } while (page.more);
    return true;
}

/* A hook runs as a batch of its own, which should not count as the latest batch. */
static void note_batch_unless_hook(const struct job_view *job, void *batches)
{
    if (job->request.priority != INT32_MAX || !text_after(or_empty(job->name), "after-"))
        note_batch(job, batches);
}

static bool find_latest_batch(struct client *client, struct id_ranges *batches, struct error *err)
{
    AUTO(answer) all = {0};
    if (!client_ask(client, &(struct question){.verb = ASK_FIND}, &all, err))
        return false;
    for (size_t i = all.ids.count; i--;) {
        for (int64_t id = all.ids.items[i].last; id >= all.ids.items[i].first; id--) {
            struct question one = {.ids = {&(struct id_range){id, id}, 1}};
            if (!client_list(client, &one, note_batch_unless_hook, batches, err))
                return false;
            if (batches->count)
                return true;
        }
    }
    return true;
}

bool gather_widen_to_batches(struct client *client, struct question *question, struct error *err)
{
    AUTO(id_ranges) batches = {0};
    struct question named = {.selectors = question->selectors};
    if (named.selectors.count ? !client_list(client, &named, note_batch, &batches, err)
                              : !find_latest_batch(client, &batches, err))
        return false;
    id_ranges_tidy(&batches);
    FOR_EACH(range, &batches)
        if (!add_batches(client, *range, &question->ids, err))
            return false;
    return true;
}

bool gather_cards(struct machine *machine, card_set *cards)
{
    AUTO(error) ignored = {0};
    *cards = 0;
    machine_narrow_to_job(machine);
    if (!machine_refresh(machine, 0, DRIVER_TIMEOUT_MS))
        return false;
    allowed_gpus_find(machine, cards, &ignored, &ignored);
    return true;
}

static void describe_machine(struct client *client, struct history *history)
{
    struct machine *machine = &client->machine;
    card_set used = 0, offered = 0;
    FOR_EACH(job, history)
        used |= job->cards;
    FOR_EACH(attempt, &history->earlier)
        used |= attempt->cards;
    if (used)
        gather_cards(machine, &offered);
    survey_capacity(machine, &history->room);
    for (size_t i = 0; i < history->room.card_count; i++) {
        struct card_room *card = &history->room.cards[i];
        card->working = card->working && offered & card_bit(i);
        card->foreign_mib = card->display_mib; /* other foreign memory is temporary */
        history->card_names[i] = text_copy(machine->sample.gpus[i].name);
    }
    limits_refresh(&client->machine);
    history->max_running = user_limit_of(&limits_in_force(machine)->max_running, history->uid);
}

static void add_job(const struct job_view *job, void *history)
{
    history_add(history, job);
}

static void read_error_line(const struct job_view *view, void *history)
{
    struct past_job *job = history_find(history, view->id);
    const char *logs[] = {view->error, view->output};
    /* If the job never started a process, a file with its log's name may be an earlier job's. */
    for (size_t i = 0; job && view->outcome.job_pid && i < COUNT(logs) && !job->error_line; i++) {
        AUTO(strings) lines = {0};
        if (tail_read(logs[i], SEARCHED_LINES, &lines)) {
            text_replace(&job->log, text_copy(logs[i]));
            job->error_line = text_copy(tail_error_line(&lines));
        }
    }
}

bool gather_history(struct client *client, const struct question *question, bool reads_logs,
                    struct history *history, struct error *err)
{
    struct question list = {
        .ids = question->ids, .selectors = question->selectors, .with_history = true};
    history->now_ms = wall_ms();
    history->uid = geteuid();
    if (!client_list(client, &list, add_job, history, err))
        return false;
    describe_machine(client, history);
    /* Even root does not read other users' logs here, because reports get shared. */
    AUTO(question) detail = {.with_detail = true};
    FOR_EACH(job, history)
        if (reads_logs && job->cause && job->started_ms && job->uid == history->uid)
            id_ranges_add(&detail.ids, job->id, job->id);
    return !detail.ids.count || client_list(client, &detail, read_error_line, history, err);
}

void gather_log_lines(struct failures *failures, size_t most)
{
    FOR_EACH(failure, failures)
        if (!failure->is_mixed)
            tail_read(group_last(&failure->jobs)->log, most, &failure->lines);
}
