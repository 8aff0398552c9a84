#include "queue/daemon/cgroups.h"

#include "base/file.h"
#include "unit.h"

/* A plain directory is like a cgroup whose controllers have been turned off. */
TEST(a_limit_whose_control_file_is_missing_is_an_error)
{
    char top[] = "/tmp/gpulot-cgroups-XXXXXX";
    assert_non_null(mkdtemp(top));
    AUTO(cgroups) cgroups = {0};
    strings_take(&cgroups.prefixes, path_join(top, "job-"));
    AUTO(strings) made = {0};
    AUTO(error) memory = {0};
    AUTO(error) cpu = {0};
    cgroups_make(&cgroups, "1", &(struct request){.cpus = 1, .mem_mib = 512}, &made, &memory);
    cgroups_make(&cgroups, "2", &(struct request){.cpus = 1}, &made, &cpu);
    remove_tree(top);
    assert_contains(memory.message, "job-1 has no control file for memory");
    assert_contains(cpu.message, "has no control file for CPU weight");
}

TEST(without_cgroups_a_job_gets_none_and_starts)
{
    AUTO(strings) made = {0};
    AUTO(error) err = {0};
    assert_true(cgroups_make(&(struct cgroups){0}, "1",
                             &(struct request){.cpus = 1, .mem_mib = 512}, &made, &err));
    assert_int_equal(made.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_whose_control_file_is_missing_is_an_error),
        cmocka_unit_test(without_cgroups_a_job_gets_none_and_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
