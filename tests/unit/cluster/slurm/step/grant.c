/* What a step's variables, and scontrol, say that Slurm granted. */

#include "cluster/slurm/step/grant.h"
#include "unit.h"

static bool read_grant(bool has_all, const char *variables, struct grant *grant, struct error *err)
{
    AUTO(step_facts) step = {.has_all = has_all};
    strings_split(&step.env, variables, " ");
    return grant_read(&step, grant, err);
}

TEST(a_step_has_its_own_gpus_and_not_those_that_it_inherited)
{
    const char *variables = "SLURM_JOB_GPUS=0,1,2 SLURM_STEP_GPUS=3";
    AUTO(error) err = {0};
    AUTO(grant) script = {0};
    AUTO(grant) step = {0};
    AUTO(grant) none = {0};
    assert_true(read_grant(true, variables, &script, &err));
    assert_int_equal(script.numbers.count, 3);
    assert_true(read_grant(false, variables, &step, &err));
    assert_int_equal(step.numbers.count, 1);
    assert_string_equal(step.numbers.items[0], "3");
    assert_true(read_grant(false, "SLURM_JOB_GPUS=0", &none, &err));
    assert_int_equal(none.numbers.count, 0);
}

TEST(a_grant_that_cannot_be_read_is_an_error)
{
    const char *const cases[][2] = {
        {"SLURM_JOB_GPUS=0,x", "SLURM_JOB_GPUS=0,x"},
        {"SLURM_JOB_GPUS=-1", "SLURM_JOB_GPUS=-1"},
        {"SLURM_JOB_GPUS=0 SLURM_SHARDS_ON_NODE=many", "SLURM_SHARDS_ON_NODE=many"},
        {"SLURM_SHARDS_ON_NODE=2", "not on any GPU"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(error) err = {0};
        AUTO(grant) grant = {0};
        assert_false(read_grant(true, cases[i][0], &grant, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(shards_on_several_cards_are_whole_cards_or_an_error)
{
    AUTO(error) err = {0};
    AUTO(grant) one = {0};
    AUTO(grant) two = {0};
    assert_true(read_grant(true, "SLURM_JOB_GPUS=1 SLURM_SHARDS_ON_NODE=7", &one, &err));
    assert_true(grant_settle(&one, 7, &err));
    assert_int_equal(one.shards, 7);
    assert_true(read_grant(true, "SLURM_JOB_GPUS=0,1 SLURM_SHARDS_ON_NODE=14", &two, &err));
    assert_false(grant_settle(&two, 15, &err));
    assert_contains(err.message, "on 2 GPUs");
    assert_false(grant_settle(&two, 0, &err));
    assert_true(grant_settle(&two, 14, &err));
    assert_int_equal(two.shards, 0);
}

TEST(the_node_is_the_end_of_the_topology_address)
{
    const char *const cases[][2] = {
        {"SLURM_TOPOLOGY_ADDR=n1 SLURM_TOPOLOGY_ADDR_PATTERN=node", "n1"},
        {"SLURM_TOPOLOGY_ADDR=top.leaf.n1 SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node", "n1"},
        {"SLURM_TOPOLOGY_ADDR=leaf.n1.lab SLURM_TOPOLOGY_ADDR_PATTERN=switch.node", "n1.lab"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(strings) env = {0};
        strings_split(&env, cases[i][0], " ");
        assert_string_equal(grant_node(&env), cases[i][1]);
    }
}

TEST(a_jobs_shards_are_those_of_its_own_record_and_node)
{
    const char *report = "JobId=71 ArrayJobId=7 ArrayTaskId=1\n"
                         "   NumNodes=1 NumCPUs=1\n"
                         "     Nodes=n1 CPU_IDs=0 Mem=100 GRES=shard:5(IDX:0)\n\n"
                         "JobId=7 ArrayJobId=7 ArrayTaskId=2\n"
                         "   JOB_GRES=shard:9\n"
                         "     Nodes=n[1-2] CPU_IDs=0 Mem=100 GRES=shard:2(IDX:0)\n"
                         "     Nodes=n3 CPU_IDs=0-1 Mem=100 GRES=nic:1,shard:a100:3(0/7,3/7)\n"
                         "     Nodes=n4 CPU_IDs=0 Mem=100 GRES=\n";
    const char *const nodes[] = {"n1", "n2", "n3", "n4"};
    const int64_t expected[] = {2, 2, 3, 0};
    int64_t shards;
    for (size_t i = 0; i < COUNT(nodes); i++) {
        assert_true(grant_job_shards(report, 7, nodes[i], &shards));
        assert_int_equal(shards, expected[i]);
    }
    assert_false(grant_job_shards(report, 7, "n5", &shards));
    assert_false(grant_job_shards(report, 8, "n1", &shards));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_has_its_own_gpus_and_not_those_that_it_inherited),
        cmocka_unit_test(a_grant_that_cannot_be_read_is_an_error),
        cmocka_unit_test(shards_on_several_cards_are_whole_cards_or_an_error),
        cmocka_unit_test(the_node_is_the_end_of_the_topology_address),
        cmocka_unit_test(a_jobs_shards_are_those_of_its_own_record_and_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
