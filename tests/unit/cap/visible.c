#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "cap/visible.h"

struct example {
    const char *value;
    const char *places; /* one digit each; a final '!' if the value was corrected */
};

/* `indexes` has one digit for each of the job's GPUs. */
static struct count job_with(const char *indexes, bool kernel_fenced)
{
    struct count count = {.gpu_count = strlen(indexes)};
    count.file = calloc(1, sizeof *count.file + count.gpu_count * sizeof *count.file->gpus);
    count.file->kernel_fenced = kernel_fenced;
    for (size_t i = 0; i < count.gpu_count; i++) {
        count.file->gpus[i].index = indexes[i] - '0';
        snprintf(count.file->gpus[i].uuid, sizeof count.file->gpus[i].uuid, "GPU-ab%c0-ff",
                 indexes[i]);
    }
    return count;
}

static void expect(const char *indexes, bool kernel_fenced, const struct example *examples)
{
    struct count count = job_with(indexes, kernel_fenced);
    for (const struct example *example = examples; example->places; example++) {
        struct visible visible = visible_choose(&count, example->value);
        char places[COUNT_MOST_GPUS + 2] = "";
        for (int i = 0; i < visible.count; i++)
            places[i] = (char)('0' + visible.places[i]);
        places[visible.count] = visible.corrected ? '!' : '\0';
        if (strcmp(places, example->places) != 0)
            fail_msg("'%s' gave %s, not %s", example->value, places, example->places);
    }
    free(count.file);
}

TEST(one_gpu_is_reached_whatever_the_variable_says)
{
    expect("3", false,
           (struct example[]){{NULL, "0"},
                              {"3", "0"},
                              {"0", "0"},
                              {"1", "0!"},
                              {"0,1,2,3", "0!"},
                              {"all", "0!"},
                              {"99999999999999999999", "0!"},
                              {",", "0!"},
                              {0}});
}

TEST(asking_for_no_gpu_is_honoured)
{
    expect("23", false, (struct example[]){{"", ""}, {" ", ""}, {"-1", ""}, {"3,-1,2", "1"}, {0}});
}

TEST(subsets_are_honoured_in_their_order)
{
    expect("257", false,
           (struct example[]){{"7,2", "20"},
                              {" 7 , 5\r", "21"},
                              {"5,", "1"},
                              {"1,0", "10"},
                              {"GPU-ab5", "1"},
                              {"gpu-AB70-FF,2", "20"},
                              {0}});
}

TEST(the_jobs_own_numbers_come_before_places)
{
    expect("12", false, (struct example[]){{"1", "0"}, {"2", "1"}, {"0,1", "01"}, {0}});
}

TEST(inside_a_kernel_fence_numbers_are_places)
{
    expect("12", true, (struct example[]){{"1", "1"}, {"2", "01!"}, {"1,2", "01!"}, {0}});
}

TEST(repeated_ambiguous_and_foreign_entries_are_corrected)
{
    expect("23", false,
           (struct example[]){
               {"2,2", "01!"}, {"GPU-ab", "01!"}, {"GPU-ab4", "01!"}, {"2x", "01!"}, {0}});
}

TEST(a_job_without_gpus_sees_none)
{
    expect("", false, (struct example[]){{NULL, ""}, {"", ""}, {"0", "!"}, {0}});
}

TEST(a_value_is_plain_only_if_any_reader_finds_the_same_gpus)
{
    struct count count = job_with("13", false);
    const char *plain[] = {"1,3", "3", "3,1", "", "-1", "GPU-ab1", "GPU-ab30-ff,GPU-ab1"};
    const char *others[] = {NULL, "0", "0,1", "2", "1, 3", "1 3", "gpu-ab1", "1,GPU-ab3", "all"};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        assert_true(visible_is_plain(&count, plain[i]));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(visible_is_plain(&count, others[i]));
    count.file->kernel_fenced = true;
    assert_true(visible_is_plain(&count, NULL));
    assert_true(visible_is_plain(&count, "0,1"));
    assert_false(visible_is_plain(&count, "1,3"));
    free(count.file);
}

TEST(a_corrected_value_is_plain_and_names_the_same_gpus)
{
    const char *values[] = {NULL, "0", "1", "1,0", "9", "0, 1", "3,3", "gpu-AB3", "junk"};
    for (int variant = 0; variant < 4; variant++) {
        struct count count = job_with("13", variant & 1);
        for (int i = 0; i < 2 && variant & 2; i++)
            memcpy(count.file->gpus[i].uuid, "MIG", 3);
        for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
            char list[VISIBLE_LIST_SIZE];
            struct visible before = visible_choose(&count, values[i]);
            visible_write(&count, &before, VISIBLE_BY_NUMBER, list);
            struct visible after = visible_choose(&count, list);
            assert_true(visible_is_plain(&count, list));
            assert_int_equal(after.count, before.count);
            assert_memory_equal(after.places, before.places, (size_t)before.count * sizeof(int));
        }
        free(count.file);
    }
}

TEST(nvml_changes_its_count_no_more_than_it_must)
{
    const struct {
        const char *indexes, *value;
        bool kernel_fenced;
        unsigned true_count;
        int shown_count; /* -1 if none will do */
    } cases[] = {
        {"3", "2", true, 1, 3},        {"3", "0,1,2,3", true, 1, 1}, {"3", "5,6", true, 1, 6},
        {"3", "3,2", true, 1, -1},     {"13", "3,2", true, 2, 4},    {"13", "2", true, 2, -1},
        {"3", NULL, false, 4, 1},      {"3", "1", false, 4, 4},      {"3", "0,1", false, 4, 1},
        {"", "0", false, 4, 0},        {"3", "2,2", true, 1, -1},    {"3", "99", true, 1, -1},
        {"", "GPU-ab9", false, 4, -1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct count count = job_with(cases[i].indexes, cases[i].kernel_fenced);
        struct renumbering result = visible_renumber(&count, cases[i].value, cases[i].true_count);
        assert_int_equal(result.is_possible ? (int)result.device_count : -1, cases[i].shown_count);
        free(count.file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_gpu_is_reached_whatever_the_variable_says),
        cmocka_unit_test(asking_for_no_gpu_is_honoured),
        cmocka_unit_test(subsets_are_honoured_in_their_order),
        cmocka_unit_test(the_jobs_own_numbers_come_before_places),
        cmocka_unit_test(inside_a_kernel_fence_numbers_are_places),
        cmocka_unit_test(repeated_ambiguous_and_foreign_entries_are_corrected),
        cmocka_unit_test(a_job_without_gpus_sees_none),
        cmocka_unit_test(a_value_is_plain_only_if_any_reader_finds_the_same_gpus),
        cmocka_unit_test(a_corrected_value_is_plain_and_names_the_same_gpus),
        cmocka_unit_test(nvml_changes_its_count_no_more_than_it_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
