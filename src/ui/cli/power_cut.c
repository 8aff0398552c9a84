#include "ui/cli/power_cut.h"

#include <stdio.h>

#include "base/clock.h"

enum {
    MOST_RANGES = 8,
    RECENT_MS = 7 * 24 * 3600 * 1000
};

/* A daemon from before an upgrade rejects the filter, but has no such jobs either. */
static bool find_marked(struct client *client, const struct id_ranges *ids, struct answer *found)
{
    AUTO(error) ignored = {0};
    struct question question = {.verb = ASK_FIND, .ids = *ids, .filter = POWER_CUT_JOBS};
    return client_ask(client, &question, found, &ignored) && found->ids.count;
}

static void say_marked(const struct id_ranges *ids)
{
    AUTO_FREE char *list = id_ranges_describe(ids, MOST_RANGES);
    bool is_one = id_ranges_size(ids) == 1;
    fflush(stdout);
    say("job%s %s ended just before the machine went down, so what %s wrote may be lost; "
        "`gpulot retry --power-cut` runs %s again",
        is_one ? "" : "s", list, is_one ? "it" : "they", is_one ? "it" : "them");
}

void power_cut_say(struct client *client, const struct id_ranges *ids)
{
    AUTO(answer) found = {0};
    if (find_marked(client, ids, &found))
        say_marked(&found.ids);
}

void power_cut_say_recent(struct client *client)
{
    AUTO(answer) found = {0};
    AUTO(answer) last = {0};
    AUTO(error) ignored = {0};
    client->scope = OWN_JOBS;
    if (!find_marked(client, &(struct id_ranges){0}, &found))
        return;
    int64_t id = found.ids.items[found.ids.count - 1].last;
    struct question question = {.verb = ASK_LIST, .ids = {&(struct id_range){id, id}, 1}};
    if (client_ask(client, &question, &last, &ignored) && last.jobs.count &&
        wall_ms() - last.jobs.items[0].outcome.ended_ms < RECENT_MS)
        say_marked(&found.ids);
}
