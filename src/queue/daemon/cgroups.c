#include "queue/daemon/cgroups.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define TOP "/sys/fs/cgroup"

enum {
    WEIGHT_A_CPU = 100,
    LARGEST_WEIGHT = 10000,
    SHARES_A_CPU = 1024,
    MOST_SHARES = 262144,
};

static bool write_to(const char *directory, const char *name, const char *text, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, name);
    return !file_exists(path) || file_write(path, text, strlen(text), 0, err);
}

/* In version 2 a cgroup with processes can have no limited children, so jobs go beside us. */
static char *parent_for_jobs(char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line)
        return NULL;
    if (!*controllers && file_exists(TOP "/cgroup.controllers")) {
        AUTO_FREE char *own = text_format(TOP "%s", line);
        char *parent = path_directory(own);
        AUTO(error) ignored = {0};
        write_to(parent, "cgroup.subtree_control", "+memory", &ignored);
        write_to(parent, "cgroup.subtree_control", "+cpu", &ignored);
        return parent;
    }
    AUTO(strings) names = {0};
    strings_split(&names, controllers, ",");
    bool wanted = strings_contain(&names, "memory") || strings_contain(&names, "cpu");
    return wanted ? text_format(TOP "/%s%s", controllers, line) : NULL;
}

static bool limits_memory(const struct strings *directories)
{
    FOR_EACH(directory, directories) {
        AUTO_FREE char *first = path_join(*directory, "memory.limit_in_bytes");
        AUTO_FREE char *second = path_join(*directory, "memory.max");
        if (file_exists(first) || file_exists(second))
            return true;
    }
    return false;
}

void cgroups_open(struct cgroups *cgroups, const char *key)
{
    AUTO_FREE char *own = file_text("/proc/self/cgroup");
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(own), "\n");
    FOR_EACH(line, &lines) {
        AUTO_FREE char *parent = parent_for_jobs(*line);
        if (parent)
            strings_take(&cgroups->stems, text_format("%s/gpulot-%08x-", parent,
                                                      (unsigned)text_hash(key, strlen(key))));
    }
    AUTO(strings) trial = {0};
    if (cgroups_make(cgroups, "trial", &(struct request){.cpus = 1}, &trial, &cgroups->problem) &&
        !limits_memory(&trial))
        error_set(&cgroups->problem, "the kernel's memory controller is not available");
    cgroups_remove(&trial);
    if (cgroups->problem.message)
        strings_free(&cgroups->stems);
}

void cgroups_free(struct cgroups *cgroups)
{
    strings_free(&cgroups->stems);
    error_free(&cgroups->problem);
}

static bool set_limits(const char *directory, const struct request *request, struct error *err)
{
    bool limited = is_real_host_memory(request->mem_mib);
    const struct {
        const char *name;
        bool wanted;
        int64_t value;
    } files[] = {
        {"cpu.weight", true, smaller(request->cpus * WEIGHT_A_CPU, LARGEST_WEIGHT)},
        {"cpu.shares", true, smaller(request->cpus * SHARES_A_CPU, MOST_SHARES)},
        {"memory.max", limited, request->mem_mib << 20},
        {"memory.swap.max", limited, 0},
        {"memory.limit_in_bytes", limited, request->mem_mib << 20},
        {"memory.memsw.limit_in_bytes", limited, request->mem_mib << 20},
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *value = text_format("%" PRId64, files[i].value);
        if (files[i].wanted && !write_to(directory, files[i].name, value, err))
            return false;
    }
    return true;
}

bool cgroups_make(const struct cgroups *cgroups, const char *name, const struct request *request,
                  struct strings *directories, struct error *err)
{
    FOR_EACH(stem, &cgroups->stems) {
        AUTO_FREE char *directory = text_format("%s%s", *stem, name);
        rmdir(directory); /* if a daemon was killed before it could use it */
        if (mkdir(directory, 0755) < 0)
            return error_system(err, "cannot make the cgroup %s", directory);
        chmod(directory, 0755); /* programs size themselves by what they read there */
        strings_add(directories, directory);
        if (!set_limits(directory, request, err))
            return false;
    }
    return true;
}

static void read_words(const struct strings *directories, const char *name, struct strings *words)
{
    FOR_EACH(directory, directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        AUTO_FREE char *text = file_text(path);
        strings_split(words, or_empty(text), " \n");
    }
}

void cgroups_add_members(const struct strings *directories, struct processes *members)
{
    AUTO(strings) pids = {0};
    read_words(directories, "cgroup.procs", &pids);
    FOR_EACH(word, &pids) {
        int64_t pid;
        struct process process;
        if (text_to_integer(*word, 2, INT32_MAX, &pid) && process_read((pid_t)pid, &process) &&
            process.state != 'Z' && !processes_contain(members, process.pid))
            *LIST_ADD(members) = process;
    }
}

bool cgroups_ran_out_of_memory(const struct strings *directories)
{
    AUTO(strings) words = {0};
    read_words(directories, "memory.events", &words);
    read_words(directories, "memory.oom_control", &words);
    FOR_EACH(word, &words)
        if (text_equal(*word, "oom_kill") && !text_equal(word[1], "0"))
            return true;
    return false;
}

void cgroups_remove(const struct strings *directories)
{
    FOR_EACH(directory, directories)
        rmdir(*directory);
}
