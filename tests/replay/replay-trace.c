/* Plays a list of jobs through the planner, in simulated time, for bench/replay.
 *
 *     replay-trace planner|in-order CARDS MIB CPUS <JOBS
 *
 * Each line is a job: ARRIVES RUNS LIMIT GPUS MIB CPUS, in seconds and in the order of arrival,
 * with 0 for no limit and for whole cards. For each it prints the second at which it starts and
 * its cards as a bit mask. With `in-order`, no job passes one that waits. */

#include <inttypes.h>
#include <stdio.h>

#include "core/plan/replay.h"

enum {
    KILL_GRACE_SECONDS = 10
};

static bool read_numbers(char *const *words, size_t count, int64_t *numbers)
{
    for (size_t i = 0; i < count; i++)
        if (!text_to_integer(words[i], 0, INT32_MAX, &numbers[i]))
            return false;
    return true;
}

static size_t lane_of(struct replay *replay, struct demand demand)
{
    FOR_EACH(lane, &replay->lanes)
        if (memcmp(&lane->demand, &demand, offsetof(struct demand, is_brief)) == 0)
            return (size_t)(lane - replay->lanes.items);
    LIST_ADD(&replay->lanes)->demand = demand;
    return replay->lanes.count - 1;
}

static bool read_jobs(struct replay *replay)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        enum {
            ARRIVES,
            RUNS,
            LIMIT,
            GPUS,
            MIB,
            CPUS,
            COLUMNS
        };
        AUTO(strings) words = {0};
        int64_t job[COLUMNS];
        strings_split(&words, line, " \t\r\n");
        if (words.count != COLUMNS || !read_numbers(words.items, COLUMNS, job))
            return false;
        struct demand demand = {job[GPUS], job[MIB], job[CPUS], .allowed = ~(card_set)0};
        *LIST_ADD(&replay->jobs) = (struct replay_job){
            .lane = lane_of(replay, demand),
            .lasts_ms = lot_lasts_ms(job[LIMIT], KILL_GRACE_SECONDS),
            .runs_ms = job[RUNS] * 1000,
            .arrives_ms = job[ARRIVES] * 1000,
        };
    }
    return true;
}

int main(int argc, char **argv)
{
    enum {
        CARDS,
        MIB,
        CPUS,
        SIZES
    };
    int64_t sizes[SIZES];
    AUTO(replay) replay = {.offers_left = INT64_MAX};
    const char *policy = argc == 2 + SIZES ? argv[1] : "";
    replay.policy = text_equal(policy, "in-order") ? POLICY_IN_ORDER : POLICY_BACKFILL;
    if ((!text_equal(policy, "in-order") && !text_equal(policy, "planner")) ||
        !read_numbers(argv + 2, SIZES, sizes) || sizes[CARDS] > MOST_CARDS || !read_jobs(&replay)) {
        fputs("usage: replay-trace planner|in-order CARDS MIB CPUS <JOBS\n", stderr);
        return 2;
    }
    AUTO(timeline) timeline = {0};
    struct room room = {
        .card_count = (size_t)sizes[CARDS], .cpus.total = sizes[CPUS], .timeline = &timeline};
    for (size_t i = 0; i < room.card_count; i++)
        room.cards[i] = (struct card_room){.working = true, .usable_mib = sizes[MIB]};
    replay_run(&replay, &room);
    FOR_EACH(job, &replay.jobs) {
        if (job->starts_ms == END_OF_TIME) {
            fprintf(stderr, "job %td never starts\n", job - replay.jobs.items + 1);
            return 1;
        }
        printf("%" PRId64 " %" PRIu64 "\n", job->starts_ms / 1000, job->cards);
    }
    return 0;
}
