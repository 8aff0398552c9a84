#include "node/machine/host_memory.h"

#include "base/file.h"

/* The file names of cgroups v2 and v1. Cached file pages count as free: the kernel can drop
 * them. */
static const struct layout {
    const char *controllers, *top, *limit, *usage, *active, *inactive;
} layouts[] = {
    {"", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_active_file", "total_inactive_file"},
};

/* The number after the word `key`, or with NULL the first one. -1 if there is none. */
static int64_t number_in(const char *directory, const char *name, const char *key)
{
    AUTO_FREE char *path = text_format("%s/%s", directory, name);
    AUTO_FREE char *text = file_text(path);
    AUTO(strings) words = {0};
    strings_split(&words, or_empty(text), " \n");
    int64_t number;
    for (size_t i = 0; i < words.count; i++)
        if (key ? i && text_equal(words.items[i - 1], key) : i == 0)
            return text_to_integer(words.items[i], 0, INT64_MAX, &number) ? number : -1;
    return -1;
}

/* The smallest free amount in a cgroup and its ancestors. Modifies `path`. */
static int64_t left_mib(const char *root, const struct layout *layout, char *path)
{
    int64_t least = INT64_MAX;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        AUTO_FREE char *directory = text_format("%s%s%s", root, layout->top, path);
        int64_t limit = number_in(directory, layout->limit, NULL);
        if (limit < 0)
            continue;
        int64_t kept = number_in(directory, layout->usage, NULL) -
                       larger(number_in(directory, "memory.stat", layout->active), 0) -
                       larger(number_in(directory, "memory.stat", layout->inactive), 0);
        least = smaller(least, larger(limit - larger(kept, 0), 0) >> 20);
    }
    return least;
}

struct free_host_memory host_memory_free_under(const char *root, pid_t pid)
{
    struct free_host_memory ram = {larger(number_in(root, "proc/meminfo", "MemAvailable:"), 0) >>
                                   10};
    AUTO_FREE char *path = text_format("%s/proc/%d/cgroup", root, pid);
    AUTO_FREE char *text = file_text(path);
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(text), "\n");
    FOR_EACH(line, &lines) {
        char *rest = *line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        for (size_t i = 0; rest && i < COUNT(layouts); i++) {
            int64_t mib = text_equal(controllers, layouts[i].controllers)
                              ? left_mib(root, &layouts[i], rest)
                              : INT64_MAX;
            if (mib < ram.mib)
                ram = (struct free_host_memory){mib, true};
        }
    }
    return ram;
}

struct free_host_memory host_memory_free_for(pid_t pid)
{
    return host_memory_free_under("", pid);
}
