/* gpulot events: each change of a job's state, as a line of JSON. */

#include <inttypes.h>
#include <stdio.h>

#include "queue/client/event_reader.h"
#include "ui/cli/commands.h"
#include "ui/cli/json.h"

static const struct flag flags[] = {
    {"follow", NULL, "keep printing events as they happen", 'f'},
    {"since", "SEQ", "only the events after the one with this number"},
    {"mine", NULL, "only your jobs' events, if the system daemon serves all users"},
    {"last-seq", NULL, "print only the number of the latest event, to give to --since"},
    {0},
};

static void print_event(const struct job_event *event)
{
    printf("{\"seq\": %" PRId64 ", \"time\": %.3f, \"id\": %" PRId64
           ", \"state\": \"%s\", \"attempt\": %" PRId64,
           event->seq, (double)event->time_ms / 1000, event->job, job_state_name(event->state),
           event->attempt);
    if (event->values.params.count || event->values.differences.count) {
        fputs(", \"params\": ", stdout);
        json_print_inline(json_params(&event->values));
        fputs(", \"differences\": ", stdout);
        json_print_inline(json_texts(&event->values.differences));
    }
    puts("}");
}

static int print_last_seq(struct client *client, struct error *err)
{
    AUTO(answer) page = {0};
    struct question question = {.verb = ASK_EVENTS, .after_seq = LATEST_SEQ};
    if (!client_ask(client, &question, &page, err))
        return EXIT_FAILURE;
    printf("%" PRId64 "\n", page.last_seq);
    return EXIT_SUCCESS;
}

static int events(const struct arguments *arguments, struct error *err)
{
    AUTO(client) client = {.scope = argument(arguments, "mine") ? OWN_JOBS : EVERYONES_JOBS};
    AUTO(answer) page = {0};
    struct event_reader reader = {&client, .skips_pruned = !argument(arguments, "since")};
    if (!argument_integer(arguments, "since", 0, INT64_MAX, &reader.after_seq, err))
        return EXIT_USAGE;
    bool only_seq = argument(arguments, "last-seq");
    if (only_seq && (argument(arguments, "follow") || argument(arguments, "since")))
        return usage_error(err, "--last-seq prints no events, so it takes no --follow or --since");
    if (!client_open(&client, err))
        return EXIT_FAILURE;
    if (only_seq)
        return print_last_seq(&client, err);
    do {
        if (!event_reader_next(&reader, &page, err))
            return EXIT_FAILURE;
        FOR_EACH(event, &page.events)
            print_event(event);
        if (fflush(stdout) != 0) {
            error_system(err, "cannot write the events");
            return EXIT_FAILURE;
        }
    } while (page.more || argument(arguments, "follow"));
    return EXIT_SUCCESS;
}

const struct command events_command = {
    .name = "events",
    .usage = "events [--follow] [--since SEQ] [--mine]\nevents --last-seq",
    .summary = "Print each change of a job's state as a line of JSON",
    .details =
        "Each line has seq, time, id, state and attempt. To resume where you stopped, give the\n"
        "last seq that you saw to --since: no event is missed or repeated, even if the daemon\n"
        "has restarted. Events are pruned with their jobs, and --since fails if any that it asks\n"
        "for are gone.",
    .example = "gpulot events --follow --since 120",
    .flags = {flags},
    .no_operands = true,
    .run = events,
};
