#include "ui/cli/failed_values.h"

#include <inttypes.h>

#include "ui/report/shared_values.h"

enum {
    MOST_LISTED = 5
};

bool say_failed_values(struct client *client, const struct id_ranges *failed, struct error *err)
{
    struct question list = {.verb = ASK_LIST, .ids = *failed};
    AUTO(answer) page = {0};
    AUTO(shared_values) shared = {0};
    AUTO(strings) lines = {0};
    for (bool goes_on = failed->count; goes_on; goes_on = page.more && shared.common.count) {
        if (!client_ask(client, &list, &page, err))
            return false;
        FOR_EACH(job, &page.jobs) {
            question_advance(&list, job);
            if (job->state == JOB_CANCELLED) /* for another job's failure */
                continue;
            shared_values_add(&shared, &job->values);
            AUTO_FREE char *label = job_values_label(&job->values);
            if (label && lines.count < MOST_LISTED)
                strings_take(&lines, text_format("job %" PRId64 " has %s", job->id, label));
        }
    }
    AUTO_FREE char *sentence = shared_values_describe(&shared);
    if (sentence)
        say("%s", sentence);
    else
        FOR_EACH(line, &lines)
            say("%s", *line);
    return true;
}
