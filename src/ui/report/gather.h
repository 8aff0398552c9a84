/* Where a report meets the daemon, the machine and the logs. */
#pragma once

#include "queue/client/client.h"
#include "ui/report/failures.h"

/* Makes the question one about the whole batches of the jobs that it selects, or of the latest job
 * if it selects all. */
bool gather_widen_to_batches(struct client *client, struct question *question, struct error *err);
/* The jobs that the question selects. Logs are read only if they are the reader's own. */
bool gather_history(struct client *client, const struct question *question, bool reads_logs,
                    struct history *history, struct error *err);
void gather_log_lines(struct failures *failures, size_t most);

/* The cards that the caller may hand out. False if the driver does not answer soon. */
bool gather_cards(struct machine *machine, card_set *cards);
