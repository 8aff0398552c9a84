/* Collects a report's input from the daemon, the machine and the logs. */
#pragma once

#include "queue/client/client.h"
#include "ui/report/failures.h"

/* Sets `question->ids` to the whole batches of the jobs that its selectors name, or to the latest
 * batch if it has no selectors. */
bool gather_widen_to_batches(struct client *client, struct question *question, struct error *err);
/* Fills `history` with the selected jobs and the machine's capacity. With `reads_logs`, also reads
 * the logs of the caller's own failed jobs. */
bool gather_history(struct client *client, const struct question *question, bool reads_logs,
                    struct history *history, struct error *err);
/* Adds the last `most` lines of the example job's log to each failure that is not mixed. */
void gather_log_lines(struct failures *failures, size_t most);

/* Finds the cards that the caller's jobs may use. Returns false if the driver times out. */
bool gather_cards(struct machine *machine, card_set *cards);
