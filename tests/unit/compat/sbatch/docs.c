/* Keeps sbatch.md and srun.md in docs/reference/ in step with the table of options. */

#include "base/file.h"
#include "compat/sbatch/options.h"
#include "unit.h"

static const char *const headings[] = {
    "\n## Honoured\n",
    "\n## Refused\n",
    "\n## Ignored\n",
    "\n## Options of srun alone\n",
};

static char *section(const char *heading)
{
    AUTO_FREE char *tests = path_directory(__FILE__);
    const char *name =
        heading == headings[3] ? "docs/reference/srun.md" : "docs/reference/sbatch.md";
    AUTO_FREE char *path = text_format("%s/../../../../%s", tests, name);
    AUTO_FREE char *page = file_text(file_exists(path) ? path : name);
    assert_contains(page, heading);
    const char *start = strstr(or_empty(page), heading) + 1, *end = strstr(start, "\n## ");
    return text_slice(start, end ? (size_t)(end - start) : strlen(start));
}

static const char *heading_of(const struct slurm_option *option)
{
    if (!(option->programs & FOR_SBATCH))
        return headings[3];
    return headings[option->setting == REFUSED ? 1 : option->setting < SET_NOTHING ? 2 : 0];
}

TEST(every_option_is_in_its_section)
{
    for (const struct slurm_option *option = slurm_options; option->name; option++) {
        AUTO_FREE char *text = section(heading_of(option));
        AUTO_FREE char *entry = option->letter
                                    ? text_format("`-%c`, `--%s`", option->letter, option->name)
                                    : text_format("`--%s`", option->name);
        if (!strstr(text, entry) || !strstr(text, or_empty(option->variable)))
            fail_msg("%s %s is not under%s", entry, or_empty(option->variable), heading_of(option));
    }
}

static bool belongs(const char *name, const char *heading)
{
    for (const struct slurm_option *option = slurm_options; option->name; option++)
        if (text_equal(option->name, name) && heading_of(option) == heading)
            return true;
    return false;
}

TEST(no_section_lists_an_option_that_is_not_its_own)
{
    for (size_t i = 0; i < COUNT(headings); i++) {
        AUTO_FREE char *text = section(headings[i]);
        AUTO(strings) rows = {0};
        strings_split(&rows, text, "\n");
        FOR_EACH(row, &rows) {
            if (!text_after(*row, "| `"))
                continue;
            AUTO_FREE char *first_cell = text_slice(*row + 1, strcspn(*row + 1, "|"));
            AUTO(strings) words = {0};
            strings_split(&words, first_cell, "`, ");
            FOR_EACH(word, &words)
                if (text_after(*word, "--") && !belongs(*word + 2, headings[i]))
                    fail_msg("%s does not belong under%s", *word, headings[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_option_is_in_its_section),
        cmocka_unit_test(no_section_lists_an_option_that_is_not_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
