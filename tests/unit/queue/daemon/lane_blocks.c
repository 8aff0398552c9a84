/* Skipping lanes by the block gives the same lanes as looking at each, at far less cost. */

#include "unit.h"

#include "queue/daemon/lane_blocks.h"

struct limits {
    int64_t cpus, mem_mib, seconds;
    int64_t tests;
};

static bool is_too_large(void *context, const struct lane *lane, int64_t seconds)
{
    struct limits *limits = context;
    limits->tests++;
    return lane->cpus > limits->cpus || lane->mem_mib > limits->mem_mib || !seconds ||
           seconds > limits->seconds;
}

/* Lane N has job N, with a limit of 100 seconds. */
static struct store store_with_lanes(int64_t count, uint64_t *seed)
{
    struct store store = {0};
    AUTO(error) err = {0};
    assert_true(store_open(&store, ":memory:", &err));
    for (int64_t id = 1; id <= count; id++) {
        struct lane lane = {.cpus = 1 + random_below(seed, 100),
                            .mem_mib = random_below(seed, 100),
                            .array_id = id,
                            .allowed = ""};
        job_insert(&store, &(struct job){id, lane_find(&store, &lane), .time_seconds = 100});
    }
    return store;
}

static bool next_by_looking_at_each(struct store *store, struct lane *lane, struct limits limits)
{
    while (lane_next(store, lane)) {
        int64_t seconds = SQL_VALUE(store,
                                    "SELECT min(time_seconds) FROM jobs WHERE lane = ?"
                                    " AND " IS_READY " AND time_seconds > 0",
                                    lane->id);
        if (!is_too_large(&limits, lane, seconds))
            return true;
    }
    return false;
}

TEST(no_lane_is_missed_while_jobs_come_go_and_change_places)
{
    enum {
        LANES = 400
    };
    uint64_t seed = 1;
    AUTO(lane_blocks) blocks = {0};
    AUTO(store) store = store_with_lanes(LANES, &seed);
    int64_t last_id = LANES, found = 0;
    for (int step = 0; step < 400; step++) {
        bool adds = random_below(&seed, 2);
        struct job job = {adds ? ++last_id : 1 + random_below(&seed, last_id),
                          1 + random_below(&seed, LANES), random_below(&seed, 2),
                          .rank = -(random_below(&seed, 8) == 0),
                          .time_seconds = random_below(&seed, 3) * 50};
        (adds ? job_insert : job_save)(&store, &job);
        struct limits limits = step % 8 ? (struct limits){100, 100, 50}
                                        : (struct limits){random_below(&seed, 20), 10, 100};
        AUTO(lane) expected = {0};
        AUTO(lane) lane = {0};
        lane_next(&store, &expected);
        lane_next(&store, &lane);
        while (next_by_looking_at_each(&store, &expected, limits)) {
            assert_true(lane_next_skipping(&blocks, &store, &lane, is_too_large, &limits));
            assert_int_equal(lane.id, expected.id);
            found++;
        }
        assert_false(lane_next_skipping(&blocks, &store, &lane, is_too_large, &limits));
        if (job.time_seconds == 50) /* as if it had started */
            job_save(&store, &(struct job){job.id, job.lane, JOB_RUNNING});
    }
    assert_true(found > 100);
    assert_null(store.failure.message);
}

TEST(a_later_pass_tests_few_of_thousands_of_lanes)
{
    enum {
        LANES = 5000
    };
    uint64_t seed = 2;
    AUTO(lane_blocks) blocks = {0};
    AUTO(store) store = store_with_lanes(LANES, &seed);
    int64_t small = lane_find(&store, &(struct lane){.cpus = 1, .allowed = ""});
    for (int64_t id = LANES + 1; id <= LANES + 3; id++) {
        struct limits limits = {100, 100, 50};
        AUTO(lane) lane = {0};
        job_insert(&store, &(struct job){id, small, .time_seconds = 50});
        lane_next(&store, &lane);
        assert_true(lane_next_skipping(&blocks, &store, &lane, is_too_large, &limits));
        assert_int_equal(lane.head_job, id);
        assert_in_range(limits.tests, 1, id == LANES + 1 ? LANES : LANES / 10);
        job_save(&store, &(struct job){id, small, JOB_RUNNING});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_lane_is_missed_while_jobs_come_go_and_change_places),
        cmocka_unit_test(a_later_pass_tests_few_of_thousands_of_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
