#include "cluster/htcondor/classad.h"

#include "cluster/htcondor/slot.h"
#include "unit.h"

#define SLOT "Name = \"slot1_1@node\"\nDynamicSlot = true\nGpulotCards = \"GPU-a,GPU-b,GPU-c\"\n"

static void parse(const char *text, struct classad *ad)
{
    AUTO(error) err = {0};
    if (!classad_parse(text, strlen(text), ad, &err))
        fail_msg("%s", err.message);
}

TEST(case_spacing_and_line_ends_do_not_matter)
{
    static const char *const forms[] = {
        "GpuMem0 = 2000\nName = \"a b\"\nDynamicSlot = true\n",
        "\xef\xbb\xbfGpuMem0 = 2000\r\nName = \"a b\"\r\nDynamicSlot = true\r\n",
        "gpumem0=2000.0\n\n# remark\n\tNAME\t=\t\"a b\"  \ndynamicslot = TRUE",
        "GpuMem0 = 1\nName = \"a b\"\nDynamicSlot = true\nGPUMEM0 = 2.000000000000000E+03\n",
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        AUTO(classad) ad = {0};
        AUTO(error) err = {0};
        int64_t mib = 0;
        parse(forms[i], &ad);
        AUTO_FREE char *name = classad_string(&ad, "Name");
        assert_true(classad_count(&ad, "GpuMem0", &mib, &err));
        assert_int_equal(mib, 2000);
        assert_string_equal(name, "a b");
        assert_true(classad_is_true(&ad, "DynamicSlot"));
    }
}

TEST(what_is_not_a_count_is_named)
{
    static const char *const values[] = {"-1",  "2.5", "1e99", "\"2\"", "2 + 2",    "0x10",
                                         "nan", "inf", "2GB",  "true",  "undefined"};
    for (size_t i = 0; i < COUNT(values); i++) {
        AUTO(classad) ad = {0};
        AUTO(error) err = {0};
        AUTO_FREE char *text = text_format("GPUs = %s\n", values[i]);
        parse(text, &ad);
        assert_false(classad_count(&ad, "GPUs", &(int64_t){0}, &err));
        assert_contains(err.message, "GPUs");
    }
}

TEST(strings_are_read_as_htcondor_saves_them)
{
    static const char *const cases[][2] = {
        {"\"\"", ""},
        {"\"say \\\"hi\\\"\"", "say \"hi\""},
        {"\"C:\\temp\\\"", "C:\\temp\\"},
        {"\"a = b # c\"", "a = b # c"},
        {"\"a\" == \"b\"", NULL},
        {"\"open", NULL},
        {"\"", NULL},
        {"[ a = \"b\" ]", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(classad) ad = {0};
        AUTO_FREE char *text = text_format("S = %s\n", cases[i][0]);
        parse(text, &ad);
        AUTO_FREE char *value = classad_string(&ad, "S");
        assert_true(text_equal(value, cases[i][1]));
    }
}

TEST(a_bad_line_is_named_and_the_others_are_kept)
{
    static const char text[] = "A = 1\nno attribute\nB = 2\nC =\n";
    AUTO(classad) ad = {0};
    AUTO(error) err = {0};
    assert_false(classad_parse(text, strlen(text), &ad, &err));
    assert_contains(err.message, "line 2");
    assert_string_equal(classad_value(&ad, "B"), "2");
    assert_false(classad_parse("A\0=\0", 4, &ad, &err));
    assert_contains(err.message, "NUL");
}

static char *random_text(uint64_t *seed, const char *const *pieces, size_t count)
{
    struct buffer text = {0};
    for (int64_t n = random_below(seed, 12); n > 0; n--)
        buffer_add_text(&text, pieces[random_below(seed, (int64_t)count)]);
    return buffer_take(&text);
}

/* The first seven can stand in an ad as they are. */
static const char *const pieces[] = {"a",  " ",  "\"",   "\\\"",    "=",     "#",    "\xc3\xa9",
                                     "\\", "\n", "\r\n", "\n- x\n", "B = 1", "\x1b", "\xff"};

TEST(any_text_stays_one_string)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        bool plain = round % 2;
        AUTO_FREE char *text = random_text(&seed, pieces, plain ? 7 : COUNT(pieces));
        AUTO(buffer) saved = {0};
        AUTO(classad) ad = {0};
        classad_add_string(&saved, "S", text);
        parse(saved.data, &ad);
        AUTO_FREE char *value = classad_string(&ad, "S");
        assert_int_equal(ad.count, 1);
        assert_non_null(value);
        if (plain)
            assert_string_equal(value, text);
        /* The monitor passes on what the wrapper wrote, and that must not change it again. */
        AUTO(buffer) again = {0};
        classad_add_string(&again, "S", value);
        assert_string_equal(again.data, saved.data);
    }
}

TEST(any_bytes_are_an_ad_or_an_error)
{
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = random_text(&seed, pieces, COUNT(pieces));
        AUTO(classad) ad = {0};
        AUTO(error) err = {0};
        bool parsed = classad_parse(text, strlen(text), &ad, &err);
        assert_int_equal(parsed, !err.message);
        FOR_EACH(attribute, &ad) {
            assert_non_null(classad_value(&ad, attribute->name));
            free(classad_string(&ad, attribute->name));
        }
    }
}

#define COUNTERS(a, b, c) "GpulotCounter0 = " #a "\nGpulotCounter1 = " #b "\nGpulotCounter2 = " #c

TEST(the_counters_say_what_a_slot_was_granted)
{
    static const struct {
        const char *ad, *uuids;
        int64_t mib;
        const char *problem;
    } cases[] = {
        {SLOT "GPUs = 0\nGpuMemory = 0 + MY.GpuMem0\n" COUNTERS(0, 2000, 0), "GPU-b", 2000},
        {SLOT "GPUs = 2\n" COUNTERS(8, 0, 9), "GPU-a,GPU-c", 0},
        {SLOT "GPUs = 0\n" COUNTERS(0, 0, 0), ""},
        {SLOT "GPUs = 0\n" COUNTERS(8, 0, 9), .problem = "memory on 2"},
        {SLOT "GPUs = 1\n" COUNTERS(0, 0, 0), .problem = "memory on 0"},
        {SLOT "DynamicSlot = false\nAssignedGPUs = \"GPU-c\"\n" COUNTERS(5, 5, 5), "GPU-c", 0},
        /* With a file from gpulot 0.1.0: */
        {SLOT "GPUs = 0\nGpuMemory = 2000\nGpuMem0 = 0\nGpuMem1 = 2000\nGpuMem2 = 0", "GPU-b",
         2000},
        {SLOT "GPUs = 2\nAssignedGPUs = \"GPU-a,GPU-b\"\nGpuMem0 = 8\nGpuMem1 = 0\nGpuMem2 = 9",
         "GPU-a,GPU-c", 0},
        {SLOT "GPUs = 0\nGpuMemory = 0\nGpuMem0 = 0\nGpuMem1 = 0\nGpuMem2 = 0", ""},
        {SLOT "DynamicSlot = false\nGPUs = 1\nGpuMem0 = 5\nGpuMem1 = 5\nGpuMem2 = 5", ""},
        {SLOT "GPUs = 2\nGpuMem0 = 8\nGpuMem1 = 0\nGpuMem2 = 0", .problem = "needs 2 cards"},
        {SLOT "GpuMemory = 8\nGpuMem0 = 0\nGpuMem1 = 0\nGpuMem2 = 0", .problem = "memory on 0"},
        {SLOT "GpuMemory = 8\nGpuMem0 = 8\nGpuMem1 = 0", .problem = "no GpuMem2"},
        {"Name = \"slot1_1\"\nGPUs = 1", .problem = "no GpulotCards"},
        {SLOT "DynamicSlot = \"true\"", .problem = "neither true nor false"},
        {"Name = \"slot1_1\"\rGPUs = 1\r", .problem = "not the ad of a slot"},
        {"", .problem = "not the ad of a slot"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(classad) ad = {0};
        AUTO(slot_grant) grant = {0};
        AUTO(error) err = {0};
        parse(cases[i].ad, &ad);
        assert_int_equal(slot_grant_read(&ad, &grant, &err), !cases[i].problem);
        AUTO_FREE char *uuids = strings_join(&grant.uuids, ",");
        if (cases[i].problem) {
            assert_contains(err.message, cases[i].problem);
        } else {
            assert_string_equal(uuids, cases[i].uuids);
            assert_int_equal(grant.gpu_mem_mib, cases[i].mib);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_spacing_and_line_ends_do_not_matter),
        cmocka_unit_test(what_is_not_a_count_is_named),
        cmocka_unit_test(strings_are_read_as_htcondor_saves_them),
        cmocka_unit_test(a_bad_line_is_named_and_the_others_are_kept),
        cmocka_unit_test(any_text_stays_one_string),
        cmocka_unit_test(any_bytes_are_an_ad_or_an_error),
        cmocka_unit_test(the_counters_say_what_a_slot_was_granted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
