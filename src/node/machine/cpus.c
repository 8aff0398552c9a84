#include "node/machine/cpus.h"

char *cpus_text(const cpu_set_t *cpus)
{
    struct buffer out = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            buffer_printf(&out, "%s%d", out.size ? "," : "", cpu);
    return buffer_take(&out);
}

cpu_set_t cpus_from_text(const char *text)
{
    cpu_set_t cpus = {{0}};
    AUTO(strings) numbers = {0};
    strings_split(&numbers, or_empty(text), ",");
    int64_t cpu;
    FOR_EACH(number, &numbers)
        if (text_to_integer(*number, 0, CPU_SETSIZE - 1, &cpu))
            CPU_SET(cpu, &cpus);
    return cpus;
}

cpu_set_t cpus_of_process(void)
{
    cpu_set_t cpus = {{0}};
    sched_getaffinity(0, sizeof cpus, &cpus);
    return cpus;
}

cpu_set_t cpus_of_caller(void)
{
    cpu_set_t unbound = cpus_from_text(getenv(UNBOUND_CPUS_VARIABLE));
    return CPU_COUNT(&unbound) ? unbound : cpus_of_process();
}

cpu_set_t cpus_choose(const cpu_set_t *allowed, const cpu_set_t *near, int64_t count)
{
    cpu_set_t both;
    CPU_AND(&both, allowed, near);
    return CPU_COUNT(&both) >= larger(count, 1) ? both : *allowed;
}
