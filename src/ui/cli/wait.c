/* gpulot wait: waits for jobs to finish, then reports how they ended. */

#include <inttypes.h>

#include "core/job/units.h"
#include "queue/client/shells.h"
#include "queue/client/submitted_jobs.h"
#include "ui/cli/commands.h"
#include "ui/cli/outages.h"
#include "ui/cli/progress.h"
#include "ui/report/gather.h"
#include "ui/report/shortfall.h"

enum {
    REDRAW_MS = 500,
    CHECK_OUTAGES_MS = 5000,
    MOST_RANGES = 8,
    MOST_FULL_CARDS = 3
};

static const struct flag flags[] = {
    {"all", NULL, "wait for the jobs of all your shells, and not only this one's", 'a'},
    {0},
};

/* Fills in the question that finds the jobs. Returns false if there can be none. */
static bool prepare_find(const struct arguments *arguments, const struct client *client,
                         struct question *find)
{
    bool named = arguments->operands.count;
    /* A daemon from before an upgrade ignores `for_wait`, and goes by the filter. */
    *find = (struct question){.verb = ASK_FIND,
                              .for_wait = true,
                              .filter = named ? ANY_JOB : UNREPORTED_JOBS,
                              .latest_of_name = true};
    select_operands(arguments, find);
    if (!argument(arguments, "all"))
        shells_identify(find);
    return named || !submitted_jobs_read(&client->machine, &find->ids) || find->ids.count;
}

/* With --where, the jobs are chosen once, from those that the wait would cover without it. */
static bool narrow_find(const struct arguments *arguments, struct client *client,
                        struct question *find, struct error *err)
{
    if (!argument(arguments, "where"))
        return true;
    bool found = select_where(arguments, client, find, err);
    find->for_wait = false;
    find->filter = ANY_JOB;
    return found;
}

static void say_new_outages(struct outages *outages, struct client *client,
                            const struct progress *progress)
{
    AUTO(strings) notes = {0};
    outages_find_new(outages, client, &notes);
    if (notes.count)
        progress_erase(progress);
    FOR_EACH(note, &notes)
        say("%s", *note);
}

static bool await_all(struct client *client, const struct id_ranges *ids, struct answer *counts,
                      struct error *err)
{
    bool draws = progress_can_be_seen();
    struct progress progress = {0};
    AUTO(outages) outages = {0};
    bool answered = client_await(client, ids, 1, counts, err);
    int64_t held = answer_count(counts, JOB_HELD, JOB_HELD);
    if (held)
        say("%" PRId64 " of the jobs will not start until `gpulot release`", held);
    while (answered && answer_count(counts, JOB_PENDING, JOB_SUSPENDED)) {
        say_new_outages(&outages, client, &progress);
        if (draws)
            progress_draw(&progress, counts);
        answered = client_await(client, ids, draws ? REDRAW_MS : CHECK_OUTAGES_MS, counts, err);
    }
    say_new_outages(&outages, client, &progress);
    progress_erase(&progress);
    return answered;
}

/* Waits for the jobs that `find` chooses, and leaves them in `found`. Unless they were named, that
 * includes any that come meanwhile, such as hooks and what running jobs submit. */
static bool await_chosen(struct client *client, struct question *find, struct answer *found,
                         struct answer *counts, struct error *err)
{
    struct id_ranges *ids = &found->ids;
    if (!client_ask(client, find, found, err))
        return false;
    if (!found->is_for_shell && !find->selectors.count && !find->ids.count)
        id_ranges_add(ids, found->last_id + 1, INT64_MAX);
    find->after_id = found->last_id;
    while (await_all(client, ids, counts, err)) {
        if (!found->is_for_shell)
            return true;
        AUTO(answer) later = {0};
        if (!client_ask(client, find, &later, err))
            return false;
        int64_t awaited = id_ranges_size(ids);
        FOR_EACH(range, &later.ids)
            id_ranges_add(ids, range->first, range->last);
        id_ranges_tidy(ids);
        if (id_ranges_size(ids) == awaited) {
            say_notes(&later);
            return true;
        }
    }
    return false;
}

static void say_counts(const struct answer *counts)
{
    AUTO(buffer) text = {0};
    FOR_EACH(count, &counts->counts)
        if (count->jobs)
            buffer_printf(&text, "%s%" PRId64 " %s", text.size ? ", " : "", count->jobs,
                          job_state_name(count->state));
    say("%s", text.size ? text.data : "there is no job to wait for");
}

/* One range that covers all the ids, so that the suggested retry leaves earlier batches alone. */
static char *span_of(const struct id_ranges *ids)
{
    struct id_range span = {0};
    if (ids->count)
        span = (struct id_range){ids->items[0].first, ids->items[ids->count - 1].last};
    return id_ranges_describe(&(struct id_ranges){&span, 1}, 1);
}

static bool say_failures(struct client *client, const struct id_ranges *ids, struct error *err)
{
    struct question failed = {.verb = ASK_FIND, .ids = *ids, .filter = FAILED_JOBS};
    AUTO(answer) found = {0};
    if (!client_ask(client, &failed, &found, err))
        return false;
    AUTO_FREE char *list = id_ranges_describe(&found.ids, MOST_RANGES);
    AUTO_FREE char *span = span_of(&found.ids);
    if (found.ids.count)
        say("did not succeed: %s; `gpulot report %s` says why, and "
            "`gpulot retry --failed %s` runs them again",
            list, span, span);
    return true;
}

static bool say_refusals(struct client *client, const struct id_ranges *ids, struct error *err)
{
    struct question refused = {.verb = ASK_FIND, .ids = *ids, .filter = HIT_LOT_JOBS};
    AUTO(answer) found = {0};
    if (!client_ask(client, &refused, &found, err))
        return false;
    int64_t count = id_ranges_size(&found.ids);
    if (!count)
        return true;
    AUTO(history) history = {0};
    if (!gather_history(client, &(struct question){.ids = found.ids}, false, &history, err))
        return false;
    struct shortfall shortfall = {0};
    FOR_EACH(job, &history)
        shortfall_add(&shortfall, job);
    struct larger_lot lot = shortfall_suggest_lot(&shortfall, &history);

    AUTO_FREE char *list = id_ranges_describe(&found.ids, MOST_RANGES);
    AUTO_FREE char *span = span_of(&found.ids);
    AUTO_FREE char *suggestion =
        lot.exists ? text_format("`gpulot retry --hit-lot --gpu-mem %s %s` runs %s again",
                                 lot.option.text, span, count == 1 ? "it" : "them")
                   : text_format("the GPU has only %s", size_label(lot.most_mib).text);
    say("%" PRId64 " job%s refused GPU memory (%s), needing at least %s; %s", count,
        count == 1 ? " was" : "s were", list, size_label(shortfall.need_mib).text, suggestion);
    return true;
}

static void say_card_full(const struct job_view *job, void *context)
{
    (void)context;
    AUTO_FREE char *description = card_full_describe(&job->outcome.card_full);
    say("job %" PRId64 " %s", job->id, description);
}

static bool say_full_cards(struct client *client, const struct id_ranges *ids, struct error *err)
{
    struct question question = {.verb = ASK_FIND, .ids = *ids, .filter = CARD_FULL_JOBS};
    AUTO(answer) found = {0};
    AUTO(error) ignored = {0};
    /* A daemon from before an upgrade rejects this filter, but has no such jobs either. */
    if (!client_ask(client, &question, &found, &ignored) || !found.ids.count)
        return true;
    AUTO(question) first = {0};
    FOR_EACH(range, &found.ids)
        for (int64_t id = range->first;
             id <= range->last && id_ranges_size(&first.ids) < MOST_FULL_CARDS; id++)
            id_ranges_add(&first.ids, id, id);
    if (!client_list(client, &first, say_card_full, NULL, err))
        return false;
    int64_t more = id_ranges_size(&found.ids) - MOST_FULL_CARDS;
    AUTO_FREE char *span = span_of(&found.ids);
    if (more > 0)
        say("%" PRId64 " more job%s found a card full; `gpulot report %s` says why", more,
            plural(more), span);
    return true;
}

static void say_leftovers(struct client *client, const struct id_ranges *ids)
{
    struct question question = {.verb = ASK_FIND, .ids = *ids, .filter = GPU_LEFTOVERS_JOBS};
    AUTO(answer) found = {0};
    AUTO(error) ignored = {0};
    /* A daemon from before an upgrade rejects this filter, which must not change the verdict. */
    if (!client_ask(client, &question, &found, &ignored) || !found.ids.count)
        return;
    AUTO_FREE char *list = id_ranges_describe(&found.ids, MOST_RANGES);
    say("job%s %s exited while background work was using the GPU, and that work was ended "
        "(`gpulot show %" PRId64 "` names it); " LEFTOVERS_ADVICE,
        plural(id_ranges_size(&found.ids)), list, found.ids.items[0].first);
}

static int wait_for_jobs(const struct arguments *arguments, struct error *err)
{
    bool named = names_jobs(arguments);
    AUTO(client) client = {.scope = named ? OWN_UNLESS_NAMED : OWN_JOBS};
    AUTO(answer) found = {0};
    AUTO(answer) answer = {0};
    AUTO(question) find = {0};
    if (arguments->operands.count && argument(arguments, "all"))
        return usage_error(err, "wait takes either ids or names of jobs, or --all");
    if (!client_open(&client, err))
        return EXIT_FAILURE;
    struct id_ranges *ids = &found.ids;
    if (prepare_find(arguments, &client, &find) &&
        !(narrow_find(arguments, &client, &find, err) &&
          await_chosen(&client, &find, &found, &answer, err)))
        return EXIT_FAILURE;
    say_counts(&answer);
    say_notes(&answer);
    bool succeeded = !answer_count(&answer, JOB_FAILED, JOB_LOST);
    if (!answer_count(&answer, JOB_DONE, JOB_LOST))
        return EXIT_SUCCESS;

    AUTO(id_ranges) submitted = {0};
    id_ranges_split(ids, &(struct id_ranges){&(struct id_range){1, answer.last_id}, 1}, &submitted,
                    NULL);
    ids = &submitted;
    struct question report = {
        .verb = ASK_REPORT, .ids = *ids, .shells = find.shells, .for_wait = !named};
    bool reported = say_failures(&client, ids, err) && say_refusals(&client, ids, err) &&
                    say_full_cards(&client, ids, err) && client_ask(&client, &report, &answer, err);
    say_leftovers(&client, ids);
    return reported && succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command wait_command = {
    .name = "wait",
    .usage = "wait [ID...]\nwait --all",
    .summary = "Wait for jobs to finish; exit with 0 only if they all succeeded",
    .details =
        "With no ID, it waits for the jobs that this shell or script has queued and not yet "
        "waited\n"
        "for. If there are none, it repeats its last verdict. In a shell that has queued nothing,\n"
        "it acts like --all. Inside a job, it waits only for what that job submitted.\n"
        "Interrupting it does not affect the jobs.\n\n" IDS_HELP,
    .example = "gpulot wait && python collect.py",
    .flags = {flags, where_flags},
    .run = wait_for_jobs,
};
