/* How much host memory is free for a job that is to be suspended. */

#include "node/machine/host_memory.h"

#include "files.h"
#include "unit.h"

TEST(free_ram_is_the_least_that_the_machine_and_the_cgroups_leave)
{
    char root[] = "/tmp/gpulot-test-XXXXXX";
    assert_non_null(mkdtemp(root));
    put(root, "proc/meminfo", "MemTotal:   9000000 kB\nMemAvailable:   4194304 kB\n");
    put(root, "proc/7/cgroup", "4:memory:/old\n0::/slice/job\n");
    put(root, "sys/fs/cgroup/slice/job/memory.max", "max\n");
    struct free_host_memory unlimited = host_memory_free_under(root, 7);
    put(root, "sys/fs/cgroup/slice/memory.max", "2147483648\n");
    put(root, "sys/fs/cgroup/slice/memory.current", "1073741824\n");
    put(root, "sys/fs/cgroup/slice/memory.stat", "anon 5\ninactive_file 536870912\n");
    struct free_host_memory second = host_memory_free_under(root, 7);
    put(root, "sys/fs/cgroup/memory/old/memory.limit_in_bytes", "1073741824\n");
    put(root, "sys/fs/cgroup/memory/old/memory.usage_in_bytes", "536870912\n");
    struct free_host_memory first = host_memory_free_under(root, 7);
    remove_tree(root);
    assert_true(unlimited.mib == 4096 && !unlimited.is_cgroups);
    assert_true(second.mib == 1536 && second.is_cgroups);
    assert_true(first.mib == 512 && first.is_cgroups);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_ram_is_the_least_that_the_machine_and_the_cgroups_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
