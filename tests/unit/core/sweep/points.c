/* The points that lists of values and CSV files give. */

#include "core/sweep/csv_file.h"
#include "unit.h"

/* "a=1|b=2\n" for each point, or the error. */
static char *describe(struct param_grid *grid, const struct error *err)
{
    struct buffer text = {0};
    if (err->message)
        return text_copy(err->message);
    param_grid_expand(grid);
    for (int64_t i = 0; i < (int64_t)param_grid_size(grid); i++) {
        AUTO(job_values) values = {0};
        param_grid_point(grid, i, &values);
        AUTO_FREE char *line = strings_join(&values.params, "|");
        buffer_printf(&text, "%s\n", line);
    }
    return buffer_take(&text);
}

static char *of_list(const char *list)
{
    AUTO(param_grid) grid = {0};
    AUTO(error) err = {0};
    param_grid_add_list(&grid, list, &err);
    return describe(&grid, &err);
}

static char *of_csv(const char *data, size_t size)
{
    AUTO(param_grid) grid = {0};
    AUTO(error) err = {0};
    AUTO(buffer) bytes = {0};
    buffer_add(&bytes, data, size);
    param_grid_add_csv(&grid, &(struct csv_input){"f", &bytes, "run {a}", 3}, &err);
    return describe(&grid, &err);
}

#define OF_CSV(literal) of_csv(literal, sizeof(literal) - 1)

static void is(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

static void says(char *actual, const char *part)
{
    assert_contains(actual, part);
    free(actual);
}

TEST(lists_have_values_and_ranges)
{
    is(of_list("a=1e-3,-1,1-2,0.1-0.2"), "a=1e-3\na=-1\na=1\na=2\na=0.1-0.2\n");
    is(of_list("a=08-10,0-25:10"), "a=08\na=09\na=10\na=0\na=10\na=20\n");
    is(of_list("a=1\\,2,,1\\-2,2026-01-02,x=\\d"), "a=1,2\na=\na=1-2\na=2026-01-02\na=x=\\d\n");
    says(of_list("a=2026-01"), "backslash");
    says(of_list("a=1-5:0"), "does not count up");
    says(of_list("a="), "no values");
    says(of_list("3=a"), "cannot be a parameter's name");
}

TEST(a_file_gives_the_same_however_it_was_saved)
{
    const char *expected = "a=1|b=é, y\na=2|b=\n";
    is(OF_CSV("a,b\n1,\"é, y\"\n2,"), expected);
    is(OF_CSV("\xef\xbb\xbf\"a\",\"b\"\r\n\r\n1, \"é, y\"\r\n,\r\n2,\r\n"), expected);
    is(OF_CSV("a;b;;\r1;é, y;;\r2;;;\r"), expected);
    is(OF_CSV("sep=:\na:b\n1:é, y\n2:\n"), expected);
    is(OF_CSV("Runs, March\n\na\tb\n1\té, y\na\tb\n2\t\n"), expected);
    is(OF_CSV(",a,b\n0,1,\"é, y\"\n1,2,\n"), expected);
    is(OF_CSV("\xff\xfe"
              "a\0\r\0\n\0\xe9\0"),
       "a=é\n");
    is(OF_CSV("a\n\" x\r\n\"\"y\"\"\"\n"), "a= x\n\"y\"\n");
}

TEST(a_doubtful_file_is_refused_with_its_line)
{
    says(OF_CSV("a,b\n\"1\n\",2\n3\n"), "f:4: the row has 1 cell, but the header has 2");
    says(OF_CSV("a\nhello, world\nb, c\n"), "f:2: the row has 2 cells");
    says(OF_CSV("Title\nx,y\n1,2\n"), "remove any title");
    says(OF_CSV("a,b\n1,2\n\"3,4\n5,6\n"), "f:3: a double quote");
    says(OF_CSV("a,,b\n1,2,3\n"), "column 2 has a value, but no name");
    says(OF_CSV("1,2\n3,4\n"), "f:1: '1' cannot be");
    says(OF_CSV("a,A\n3,4\n"), "would both be $GPULOT_PARAM_A");
    says(OF_CSV("a,b\n"), "no row below");
    says(OF_CSV("\n,,\n"), "f is empty");
    says(OF_CSV("a\n\xe9\n"), "CSV UTF-8");
    says(OF_CSV("PK\3\4\0\0"), "CSV UTF-8");
    says(OF_CSV("a\n1\n2\n3\n4\n"), "f:5: one submit takes at most 3 jobs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_have_values_and_ranges),
        cmocka_unit_test(a_file_gives_the_same_however_it_was_saved),
        cmocka_unit_test(a_doubtful_file_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
