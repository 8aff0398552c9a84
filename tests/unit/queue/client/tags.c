/* Of two members with one tag, the first would be unpacked from both. */

#include "node/keeper/launch.h"
#include "queue/protocol/protocol.h"
#include "unit.h"

static void check_tags(const struct field *fields)
{
    for (const struct field *field = fields; field->kind; field++) {
        for (const struct field *earlier = fields; earlier < field; earlier++)
            if (earlier->tag == field->tag)
                fail_msg("the members at %zu and %zu have the tag %u", earlier->offset,
                         field->offset, field->tag);
        if (field->fields)
            check_tags(field->fields);
    }
}

TEST(no_table_gives_a_tag_twice)
{
    const struct field *const tables[] = {launch_fields, outcome_fields, question_fields,
                                          answer_fields};
    for (size_t i = 0; i < COUNT(tables); i++)
        check_tags(tables[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_table_gives_a_tag_twice)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
