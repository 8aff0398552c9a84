#include "base/table.h"

#include "unit.h"

TEST(cells_are_padded_by_their_width_on_the_screen_and_escaped)
{
    static const int widths[] = {4, 9, -3, -3, 0};
    AUTO_FREE char *text = NULL;
    FILE *out = open_memstream(&text, &(size_t){0});
    TABLE_PRINT_ROW(out, widths, "né", NULL, number_cell(7).text, "8", "\033[2J");
    TABLE_PRINT_ROW(out, widths, "too long", "b");
    TABLE_PRINT_ROW(out, widths, "c", NULL);
    fclose(out);
    assert_string_equal(text, "né     7   8  \\x1b[2J\ntoo long b\nc    \n");
}

TEST(a_whole_table_fits_its_columns_to_the_cells)
{
    AUTO(strings) cells = {0};
    strings_split(&cells, "a,bb,long\t,c", ",");
    AUTO_FREE char *text = NULL;
    FILE *out = open_memstream(&text, &(size_t){0});
    table_print(out, &cells, 2);
    fclose(out);
    assert_string_equal(text, "a         bb\nlong\\x09  c\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_are_padded_by_their_width_on_the_screen_and_escaped),
        cmocka_unit_test(a_whole_table_fits_its_columns_to_the_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
