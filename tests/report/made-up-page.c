/* Usage: made-up-page JOBS
 * Prints the page of `gpulot report --html` for more jobs than a test has time to run: three at
 * once on each of eight cards, of which every thousandth fails. */

#include <inttypes.h>

#include "base/clock.h"
#include "ui/report/formats.h"

enum {
    CARDS = 8,
    AT_ONCE = 3 * CARDS,
    TURN_MS = 10000
};

int main(int argc, char **argv)
{
    int64_t count;
    if (argc != 2 || !text_to_integer(argv[1], 1, INT32_MAX, &count))
        return 2;
    AUTO(history) history = {.now_ms = wall_ms(), .room = {.card_count = CARDS, .cpus.total = 64}};
    for (size_t card = 0; card < CARDS; card++)
        history.room.cards[card] = (struct card_room){.working = true, .usable_mib = 7936};
    int64_t first_ms = history.now_ms - count / AT_ONCE * TURN_MS;
    for (int64_t id = 1; id <= count; id++) {
        AUTO_FREE char *name = text_format("clip-%06" PRId64, id);
        AUTO_FREE char *gpus = text_format("%" PRId64, id % CARDS);
        int64_t started_ms = first_ms + id / AT_ONCE * TURN_MS;
        bool fails = id % 1000 == 0;
        history_add(&history, &(struct job_view){
                                  .id = id,
                                  .batch = 1,
                                  .name = name,
                                  .gpus = gpus,
                                  .submitted_ms = first_ms,
                                  .state = fails ? JOB_FAILED : JOB_DONE,
                                  .request = {.gpus = 1, .gpu_mem_mib = 2048, .cpus = 1},
                                  .outcome = {.started_ms = started_ms,
                                              .ended_ms = started_ms + TURN_MS - id % 997,
                                              .job_pid = 2,
                                              .exit_code = fails,
                                              .peak_mib = 600 + id / 100 % 700},
                              });
    }
    AUTO(analysis) report = {0};
    analysis_make(&report, &history);
    report_print_html(stdout, &report);
    return 0;
}
