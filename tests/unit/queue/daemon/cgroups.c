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
    AUTO(launch) limited = {.spec.request = {.cpus = 1, .mem_mib = 512}};
    AUTO(launch) weighed = {.spec.request = {.cpus = 1}};
    AUTO(error) memory = {0};
    AUTO(error) cpu = {0};
    cgroups_make(&cgroups, "1", &limited, &memory);
    cgroups_make(&cgroups, "2", &weighed, &cpu);
    remove_tree(top);
    assert_contains(memory.message, "job-1 has no control file for memory");
    assert_contains(cpu.message, "has no control file for CPU weight");
}

TEST(without_cgroups_a_job_gets_none_and_starts)
{
    AUTO(launch) launch = {.spec.request = {.cpus = 1, .mem_mib = 512}};
    AUTO(error) err = {0};
    assert_true(cgroups_make(&(struct cgroups){0}, "1", &launch, &err));
    assert_int_equal(launch.cgroups.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_whose_control_file_is_missing_is_an_error),
        cmocka_unit_test(without_cgroups_a_job_gets_none_and_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
