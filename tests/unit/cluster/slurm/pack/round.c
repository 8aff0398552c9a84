/* The shared directory's protocol, and the readers of what Slurm prints. */

#include <inttypes.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cluster/slurm/pack/chunks.h"
#include "cluster/slurm/pack/results.h"
#include "cluster/slurm/pack/search.h"
#include "node/machine/scheduler.h"
#include "unit.h"

enum {
    CHUNKS = 200,
    RIVALS = 8
};

static int make_round(void **state)
{
    char directory[] = "/tmp/gpulot-round-XXXXXX";
    struct round *round = *state = allocate(1, sizeof *round);
    AUTO(error) err = {0};
    bool made = mkdtemp(directory) && round_create(round, &(struct round){directory}, &err);
    round->plan.tasks = CHUNKS;
    round->plan.chunk_size = 1;
    return made ? 0 : -1;
}

static int remove_round(void **state)
{
    struct round *round = *state;
    remove_tree(round->pack);
    round_free(round);
    free(round);
    return 0;
}

static int64_t take_fresh(struct chunks *chunks)
{
    AUTO(error) err = {0};
    int64_t chunk;
    assert_true(chunks_take_new(chunks, &chunk, &err));
    return chunk;
}

static void open_as(struct chunks *chunks, const struct round *round, const char *owner)
{
    AUTO(error) err = {0};
    assert_true(chunks_open(chunks, round, owner, &err));
}

static void rivals_take_each_chunk_once(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (int rival = 1; rival <= RIVALS; rival++) {
        if (fork())
            continue;
        struct chunks chunks;
        open_as(&chunks, *state, owner_name(rival, 0));
        for (int64_t chunk; (chunk = take_fresh(&chunks)) != NO_CHUNK; sched_yield())
            fd_write_all(ends[1], &chunk, sizeof chunk);
        _exit(0);
    }
    close(ends[1]);
    int times[CHUNKS] = {0};
    for (int64_t chunk; read(ends[0], &chunk, sizeof chunk) > 0;)
        times[chunk]++;
    close(ends[0]);
    while (wait(NULL) > 0)
        continue;
    for (int i = 0; i < CHUNKS; i++)
        assert_int_equal(times[i], 1);
}

/* As when NFS loses the reply, and the repeated request finds the name in use. */
static void a_link_that_fails_but_was_made_counts(void **state)
{
    AUTO(chunks) chunks = {0};
    open_as(&chunks, *state, "7.0");
    AUTO_FREE char *own = round_path(*state, "chunks/by-7.0");
    AUTO_FREE char *first = round_path(*state, "chunks/0-0");
    assert_int_equal(link(own, first), 0);
    assert_int_equal(take_fresh(&chunks), 0);
}

static int64_t take_back(struct chunks *chunks, const char *squeue_output, const char *earlier)
{
    AUTO(error) err = {0};
    AUTO(allocations) allocations = {0};
    AUTO(strings) owners = {0};
    int64_t open, chunk = NO_CHUNK;
    bool soon;
    assert_true(allocations_parse(&allocations, squeue_output, &err) &&
                chunks_scan(chunks, &open, &err) &&
                chunks_take_over(chunks, &allocations, &chunk, &owners, &soon, &err));
    AUTO_FREE char *list = strings_join(&owners, " ");
    assert_string_equal(list, earlier);
    return chunk;
}

static void a_chunk_is_taken_back_only_from_an_owner_that_has_ended(void **state)
{
    AUTO(chunks) first = {0};
    AUTO(chunks) second = {0};
    AUTO(chunks) third = {0};
    AUTO(error) err = {0};
    open_as(&first, *state, "1.0");
    open_as(&second, *state, "2.0");
    open_as(&third, *state, "3.0");
    assert_true(chunks_finish(&first, take_fresh(&first), &err));
    assert_int_equal(take_fresh(&first), 1);
    static const char *const alive[] = {
        "1|0|RUNNING|5:00|n1|None|",        "1|0|SUSPENDED|5:00|n1|None|",
        "1|0|COMPLETING|5:00|n1|None|",     "1|1|COMPLETING|5:00|n1|None|",
        "1|0|SOME_NEW_STATE|5:00|n1|None|",
    };
    for (size_t i = 0; i < COUNT(alive); i++) {
        assert_int_equal(take_back(&second, alive[i], ""), NO_CHUNK);
        assert_int_equal(take_back(&third, alive[i], ""), NO_CHUNK);
    }
    const char *requeued = "1|1|PENDING|5:00||BeginTime|\n2|0|RUNNING|5:00|n2|None|";
    assert_int_equal(take_back(&second, requeued, "1.0"), 1);
    assert_int_equal(take_back(&third, requeued, ""), NO_CHUNK);
    assert_int_equal(take_back(&third, "2|0|NODE_FAIL|5:00|n2|None|", "1.0 2.0"), 1);
}

static void a_chunk_that_was_left_goes_to_another_at_once(void **state)
{
    AUTO(chunks) small = {0};
    AUTO(chunks) large = {0};
    AUTO(error) err = {0};
    open_as(&small, *state, "1.0");
    open_as(&large, *state, "2.0");
    const char *both = "1|0|RUNNING|5:00|n1|None|\n2|0|RUNNING|5:00|n2|None|";
    assert_true(chunks_leave(&small, take_fresh(&small), &err));
    assert_int_equal(take_back(&small, both, ""), NO_CHUNK);
    assert_true(chunks_any_still_left(&small));
    assert_int_equal(take_back(&large, both, "1.0"), 0);
    assert_int_equal(take_back(&small, both, ""), NO_CHUNK);
    assert_false(chunks_any_still_left(&small));
}

static void an_owner_that_is_newer_than_the_list_has_not_ended(void **state)
{
    AUTO(chunks) first = {0};
    AUTO(chunks) second = {0};
    AUTO(chunks) late = {0};
    AUTO(strings) owners = {0};
    AUTO(error) err = {0};
    int64_t open, chunk;
    bool soon;
    open_as(&first, *state, "1.0");
    open_as(&second, *state, "2.0");
    assert_true(chunks_leave(&first, take_fresh(&first), &err) &&
                chunks_scan(&second, &open, &err));
    open_as(&late, *state, "3.0");
    assert_int_equal(take_back(&late, "", "1.0"), 0);
    assert_true(chunks_take_over(&second, &(struct allocations){0}, &chunk, &owners, &soon, &err));
    assert_int_equal(chunk, NO_CHUNK);
}

static void list_result(const struct result *result, const char *owner, void *context)
{
    buffer_printf(context, "%s %" PRId64 " %s;", owner, result->task, result->script);
}

static void a_log_that_was_cut_anywhere_gives_only_whole_results(void **state)
{
    const struct round *round = *state;
    AUTO(result_log) log = {0};
    AUTO(error) err = {0};
    assert_true(result_log_open(&log, round, "1.0", &err) &&
                result_log_add(&log, &(struct result){1, 1, JOB_DONE, .script = "a\tb\n"}, &err));
    off_t first_end = lseek(log.fd, 0, SEEK_CUR);
    assert_true(result_log_add(&log, &(struct result){2, 2, JOB_DONE, .script = "c"}, &err));
    for (off_t size = lseek(log.fd, 0, SEEK_CUR); size--;) {
        AUTO(buffer) seen = {0};
        assert_int_equal(ftruncate(log.fd, size), 0);
        assert_true(results_of_round(round->path, list_result, &seen, &err));
        assert_string_equal(or_empty(seen.data), size >= first_end ? "1.0 1 a\\x09b\\x0a;" : "");
    }
}

static void only_one_round_gets_a_number(void **state)
{
    struct round *round = *state;
    AUTO(round) rival = {0};
    AUTO(round) latest = {0};
    AUTO(error) err = {0};
    assert_true(round_create(&rival, &(struct round){round->pack}, &err));
    assert_true(round_write_plan(round, &err) && round_write_plan(&rival, &err) &&
                round_publish(round, &err));
    assert_false(round_publish(&rival, &err));
    assert_contains(err.message, "has just started");
    assert_true(round_open_latest(&latest, round->pack, &err));
    assert_string_equal(latest.path, round->path);
}

TEST(squeue_is_read_strictly)
{
    AUTO(allocations) allocations = {0};
    AUTO(error) err = {0};
    assert_true(
        allocations_parse(&allocations,
                          "1|0|RUNNING|1-02:00:03|n1|None|\n2|0|RUNNING|UNLIMITED|n1|None|\n"
                          "3|0|RUNNING|INVALID|n1|None|\n4|0|RUNNING|0:00|n1|None|\n",
                          &err));
    const int64_t expected[] = {93603, -1, 0, 0};
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_int_equal(allocations.items[i].seconds_left, expected[i]);
    assert_false(allocations_parse(&allocations, "JOBID PARTITION NAME\n", &err));
}

TEST(nodes_are_sized_by_the_smallest)
{
    assert_int_equal(gres_count("gpu:a100:2(S:0,1),gpumem:80G,gpu:v100:1,shard:24(S:0)\n", "gpu"),
                     3);
    assert_int_equal(gres_count("gpu,gpu:t4", "gpu"), 2);
    assert_int_equal(gres_count("(null)", "gpu"), 0);
    const char *nodes = "cpu*|128|500000|UNLIMITED|c[1-9]|(null)|(null)\n"
                        "g|64|400000|UNLIMITED|a1|gpu:a100_40gb:8(S:0-1)|ib\n"
                        "g|56|100000|50|v[1-2]|gpu:v100:6(S:0,1),gpu:v100s:4|(null)\n";
    AUTO(partition) all = {0};
    AUTO(partition) cpu = {0};
    partition_parse(&all, nodes, false);
    partition_parse(&cpu, nodes, true);
    struct node_size any = partition_smallest_node(&all, NULL);
    assert_int_equal(any.gpus, 8);
    assert_int_equal(any.most_cpus, 50);
    assert_int_equal(share_for_gpus(any.cpus, 10), 56);
    assert_int_equal(share_for_gpus(any.mem_mib, 1), 10000);
    assert_int_equal(partition_smallest_node(&all, "v100").gpus, 6);
    assert_int_equal(partition_smallest_node(&cpu, NULL).gpus, 0);
    assert_string_equal(partition_find_type(&all, "V100"), "v100");
    assert_string_equal(partition_find_type(&all, "A100"), "a100_40gb");
    assert_null(partition_find_type(&all, "100"));
}

/* Takes the first node of each choice for tried, and returns the choices. */
static char *search_all(const char *nodes, const char *gpu_type)
{
    AUTO(round) round = {.plan.excluded_nodes = text_copy("x")};
    AUTO(strings) types = {0};
    partition_parse(&round.plan.partition, nodes, false);
    partition_list_types(&round.plan.partition, &types);
    FOR_EACH(type, &types)
        LIST_ADD(&round.plan.requests)->gpu_type = text_copy(*type);
    *LIST_ADD(&round.plan.requests) = (struct allocation_request){0};
    AUTO(strings) tried = {0};
    struct buffer choices = {0};
    for (;;) {
        AUTO(allocation_request) request = {0};
        AUTO(strings) offered = {0};
        if (!search_choose(&round.plan, gpu_type, &tried, &request, &offered))
            return buffer_take(&choices);
        strings_add(&tried, offered.items[0]);
        AUTO_FREE char *options = strings_join(&request.options, " ");
        buffer_printf(&choices, "%s %s;", offered.items[0], options);
    }
}

TEST(a_search_tries_each_kind_of_node_before_a_second_of_any_and_ends)
{
    const char *nodes =
        "g|8|9|8|a[1-9]|gpu:t4:1|\ng|8|9|8|b|gpu:t4:1,gpu:l4:1|\ng|8|9|8|c|gpu:2|\n";
    AUTO_FREE char *any = search_all(nodes, NULL);
    assert_string_equal(any, "t4@a1 ;t4@b --exclude=a[1-9],x;l4@b ;@c --exclude=a[1-9],b,x;"
                             "t4@a2 --exclude=a1,b,x;t4@a3 --exclude=a[1-2],b,x;");
    AUTO_FREE char *typed = search_all(nodes, "L4");
    assert_string_equal(typed, "l4@b ;");
}

TEST(only_reasons_that_waiting_cannot_cure_are_final)
{
    static const struct {
        const char *reason;
        bool is_obstacle, is_final;
    } cases[] = {
        {"Resources"},
        {"QOSMaxGRESPerUser"},
        {"QOSMaxJobsPerUserLimit"},
        {"QOSMaxGRESPerJob", true, true},
        {"AssocMaxWallDurationPerJobLimit", true, true},
        {"PartitionConfig", true, true},
        {"ReqNodeNotAvail, UnavailableNodes:n1", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct allocations_entry entry = {.reason = (char *)cases[i].reason};
        bool is_final;
        assert_int_equal(allocation_obstacle(&entry, &is_final) != NULL, cases[i].is_obstacle);
        assert_int_equal(is_final, cases[i].is_final);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define IN_A_ROUND(test) cmocka_unit_test_setup_teardown(test, make_round, remove_round)
        IN_A_ROUND(rivals_take_each_chunk_once),
        IN_A_ROUND(a_link_that_fails_but_was_made_counts),
        IN_A_ROUND(a_chunk_is_taken_back_only_from_an_owner_that_has_ended),
        IN_A_ROUND(a_chunk_that_was_left_goes_to_another_at_once),
        IN_A_ROUND(an_owner_that_is_newer_than_the_list_has_not_ended),
        IN_A_ROUND(a_log_that_was_cut_anywhere_gives_only_whole_results),
        IN_A_ROUND(only_one_round_gets_a_number),
        cmocka_unit_test(squeue_is_read_strictly),
        cmocka_unit_test(nodes_are_sized_by_the_smallest),
        cmocka_unit_test(a_search_tries_each_kind_of_node_before_a_second_of_any_and_ends),
        cmocka_unit_test(only_reasons_that_waiting_cannot_cure_are_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
