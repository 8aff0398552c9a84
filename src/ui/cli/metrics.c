/* gpulot metrics: the machine and the queue, for Prometheus. */

#include <unistd.h>

#include "base/file.h"
#include "node/keeper/nested.h"
#include "ui/cli/commands.h"
#include "ui/report/gather.h"
#include "ui/report/metrics.h"

static const struct flag flags[] = {
    {"output", "FILE", "replace this file atomically instead of printing", 'o'},
    {0},
};

/* Monitoring must not start a daemon that somebody has stopped. */
static bool count_jobs(struct client *client, struct metrics *metrics, struct error *err)
{
    if (!(metrics->has_daemon = client_find_daemon(client)))
        return true;
    AUTO(answer) answer = {0};
    struct id_range all = {1, INT64_MAX};
    if (!client_await(client, &(struct id_ranges){&all, 1}, 1, &answer, err))
        return false;
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++)
        metrics->in_state[state] = answer_count(&answer, state, state);
    if (!client_ask(client, &(struct question){.verb = ASK_FIND, .filter = HIT_LOT_JOBS}, &answer,
                    err))
        return false;
    metrics->hit_lot = id_ranges_size(&answer.ids);
    return true;
}

static void look(struct machine *machine, struct survey *survey, struct metrics *metrics)
{
    AUTO(error) ignored = {0};
    card_set offered;
    machine_narrow_to_job(machine);
    machine_inspect(machine, false);
    metrics->sample = gather_cards(machine, &offered) ? &machine->sample : NULL;
    if (!metrics->sample || !survey_take(machine, survey, &ignored))
        return;
    metrics->survey = survey;
    for (size_t card = 0; card < survey->room.card_count; card++)
        if (survey->room.cards[card].working && !drain_on(machine, card, geteuid()))
            metrics->available |= offered & card_bit(card);
}

static int metrics(const struct arguments *arguments, struct error *err)
{
    AUTO(client) client = {.scope = EVERYONES_JOBS};
    struct survey survey;
    struct metrics figures = {0};
    if (!client_open(&client, err) || !count_jobs(&client, &figures, err))
        return EXIT_FAILURE;
    look(&client.machine, &survey, &figures);
    AUTO(buffer) text = {0};
    metrics_write(&figures, &text);
    const char *path = argument(arguments, "output");
    if (path)
        return file_replace(path, &text, 0644, err) ? EXIT_SUCCESS : EXIT_FAILURE;
    fputs(text.data, stdout);
    return EXIT_SUCCESS;
}

const struct command metrics_command = {
    .name = "metrics",
    .usage = "metrics [--output FILE]",
    .summary = "Print the state of the GPUs and the queue for Prometheus",
    .details = "It is meant for node_exporter's textfile collector, and never starts a daemon.",
    .example = "gpulot metrics --output /var/lib/prometheus/node-exporter/gpulot.prom",
    .flags = {flags},
    .no_operands = true,
    .run = metrics,
};
