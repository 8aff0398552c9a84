/* A program's output, made safe for a terminal. */

#include "base/terminal.h"
#include "unit.h"

TEST(only_text_tabs_and_line_ends_are_left)
{
    static const char *const cases[][2] = {
        {"a\tb\r\n日本", "a\tb\r\n日本"},
        {"\033[1;31mred\033[0m\033[2J\033[?1049h", "red"},
        {"\033]52;c;eA==\a", "\\x1b]52;c;eA==\\x07"},
        {"\033[\n\033[31", "\\x1b[\n\\x1b[31"},
        {"\xc2\x9b\x9b\b\x7f", "\\xc2\\x9b\\x9b\\x08\\x7f"},
        {"\xe6\x97", "\\xe6\\x97"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer) out = {0};
        size_t size = strlen(cases[i][0]);
        assert_int_equal(terminal_sanitize(cases[i][0], size, true, &out), size);
        assert_string_equal(out.data, cases[i][1]);
    }
}

TEST(output_that_comes_in_pieces_gives_the_same)
{
    static const char bytes[] = "\033\033[[3;m\n\xe6\x97\xa5\xc2\x9b";
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char data[12];
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = bytes[random_below(&seed, sizeof bytes)];
        AUTO(buffer) whole = {0};
        AUTO(buffer) pieces = {0};
        terminal_sanitize(data, sizeof data, true, &whole);
        size_t taken = 0;
        for (size_t size = 1; size <= sizeof data; size++)
            taken += terminal_sanitize(data + taken, size - taken, size == sizeof data, &pieces);
        assert_string_equal(or_empty(pieces.data), or_empty(whole.data));
        assert_null(strchr(or_empty(whole.data), '\033'));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_text_tabs_and_line_ends_are_left),
        cmocka_unit_test(output_that_comes_in_pieces_gives_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
