#include "queue/client/event_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "node/keeper/restart_daemon.h"

enum {
    LOOK_FOR_DAEMON_US = 50000
};

static bool may_start_daemon(const struct client *client)
{
    AUTO_FREE char *stopped = path_join(client->machine.home.local, STOPPED_FILE);
    return !client->uses_system && !file_exists(stopped);
}

/* Nothing happens while there is no daemon, so waiting for the next one misses nothing. */
static bool ask_any_daemon(struct client *client, struct question *question, struct answer *page,
                           struct error *err)
{
    while (!client_ask_once(client, question, 0, page, err)) {
        if (err->number != ESRCH)
            return false;
        error_free(err);
        pause_us(LOOK_FOR_DAEMON_US);
        if (may_start_daemon(client) &&
            !client_ask(client, &(struct question){.verb = ASK_STATUS}, page, err))
            return false;
    }
    return true;
}

bool event_reader_next(struct event_reader *reader, struct answer *page, struct error *err)
{
    struct question question = {
        .verb = ASK_EVENTS, .after_seq = reader->after_seq, .awaits_event = reader->has_caught_up};
    if (!(reader->has_caught_up ? ask_any_daemon : client_ask)(reader->client, &question, page,
                                                               err))
        return false;
    if (page->pruned_seq > reader->after_seq && (reader->has_caught_up || !reader->skips_pruned))
        return error_set(err,
                         "some events after %" PRId64 " have been pruned with their jobs (see the "
                         "setting keep_history). All after %" PRId64 " are still there; without "
                         "--since, you get every event that is left",
                         reader->after_seq, page->pruned_seq);
    reader->after_seq = page->last_seq;
    reader->has_caught_up |= !page->more;
    return true;
}
