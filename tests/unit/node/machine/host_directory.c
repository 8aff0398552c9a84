/* Whether a host's record describes the host that reads it. */

#include "node/machine/host_directory.h"
#include "unit.h"

static struct host_facts host(char *name, char *boot, char *token, char *machine_id, char **cards)
{
    struct host_facts facts = {name, boot, token, machine_id, .addresses.items = cards};
    while (cards && cards[facts.addresses.count])
        facts.addresses.count++;
    return facts;
}

TEST(a_host_is_known_by_more_than_its_name_or_machine_id)
{
    char *both[] = {"aa", "bb", NULL}, *one[] = {"bb", NULL}, *other[] = {"cc", NULL};
    struct host_facts recorded = host("old", "boot", "token", "id", both);
    const struct {
        const char *story;
        struct host_facts now;
        enum host_match expected;
    } cases[] = {
        {"rebooted", host("old", "later", "token", "id", both), SAME_HOST},
        {"renamed and rebooted", host("new", "later", "token", "id", both), SAME_HOST},
        {"renamed, and one card removed", host("new", "later", "token", "id", one), SAME_HOST},
        {"rebooted with an empty /var/tmp", host("old", "later", "fresh", "id", both), SAME_NAME},
        {"a container with the host's name", host("old", "boot", "fresh", "own", NULL), SAME_HOST},
        {"a container with its own name", host("new", "boot", "fresh", "id", NULL), OTHER_HOST},
        {"a clone", host("new", "later", "fresh", "id", NULL), OTHER_HOST},
        {"a clone of the whole disk", host("old", "later", "token", "id", other), OTHER_HOST},
        {"a clone with a new id", host("old", "later", "token", "own", NULL), OTHER_HOST},
        {"a namesake", host("old", "later", "fresh", "own", NULL), OTHER_HOST},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (host_compare(&recorded, &cases[i].now) != cases[i].expected)
            fail_msg("%s", cases[i].story);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_is_known_by_more_than_its_name_or_machine_id)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
