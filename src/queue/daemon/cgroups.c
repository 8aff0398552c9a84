#include "queue/daemon/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/systemd.h"
#include "node/keeper/job_cgroups.h"

enum {
    WEIGHT_A_CPU = 100,
    LARGEST_WEIGHT = 10000,
    SHARES_A_CPU = 1024,
    MOST_SHARES = 262144,
};

enum control {
    CONTROL_CPU = 1,
    CONTROL_MEMORY = 2,
    CONTROL_SWAP = 4
};

/* Never creates the file: with errno ENOENT, the kernel does not offer it here. */
static bool write_to(const char *directory, const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static bool is_version_2(void)
{
    return file_exists(CGROUP_TOP "/cgroup.controllers");
}

/* In version 2 a cgroup with processes can have no limited children, so jobs go beside us. */
static char *parent_for_jobs(char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line)
        return NULL;
    if (!*controllers && is_version_2()) {
        AUTO_FREE char *own = text_format(CGROUP_TOP "%s", line);
        return path_directory(own);
    }
    AUTO(strings) names = {0};
    strings_split(&names, controllers, ",");
    bool wanted = strings_contain(&names, "memory") || strings_contain(&names, "cpu");
    return wanted ? text_format(CGROUP_TOP "/%s%s", controllers, line) : NULL;
}

/* Writes those of the `wanted` controls that this hierarchy has, and adds them to `*written`. */
static bool set_limits(const char *directory, const struct request *request, unsigned wanted,
                       unsigned *written, struct error *err)
{
    const struct {
        const char *name;
        enum control control;
        int64_t value;
    } files[] = {
        {"cpu.weight", CONTROL_CPU, smaller(request->cpus * WEIGHT_A_CPU, LARGEST_WEIGHT)},
        {"cpu.shares", CONTROL_CPU, smaller(request->cpus * SHARES_A_CPU, MOST_SHARES)},
        {"memory.max", CONTROL_MEMORY, request->mem_mib << 20},
        {"memory.swap.max", CONTROL_SWAP, 0},
        {"memory.limit_in_bytes", CONTROL_MEMORY, request->mem_mib << 20},
        {"memory.memsw.limit_in_bytes", CONTROL_SWAP, request->mem_mib << 20},
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *value = text_format("%" PRId64, files[i].value);
        if (!(wanted & files[i].control))
            continue;
        if (write_to(directory, files[i].name, value))
            *written |= files[i].control;
        else if (errno != ENOENT)
            return error_system(err, "cannot write %s/%s", directory, files[i].name);
    }
    return true;
}

/* Sets `*missing` to the controls that the request needs and that no hierarchy has. */
static bool make_limited(const struct cgroups *cgroups, const char *name,
                         const struct request *request, struct strings *directories,
                         unsigned *missing, struct error *err)
{
    unsigned wanted = CONTROL_CPU, written = 0;
    if (is_real_host_memory(request->mem_mib))
        wanted |= CONTROL_MEMORY | CONTROL_SWAP;
    FOR_EACH(prefix, &cgroups->prefixes) {
        AUTO_FREE char *directory = text_format("%s%s", *prefix, name);
        AUTO_FREE char *parent = path_directory(directory);
        /* For version 2, and each time, since the parent may have been made anew. */
        write_to(parent, "cgroup.subtree_control", "+memory");
        write_to(parent, "cgroup.subtree_control", "+cpu");
        rmdir(directory); /* if a daemon was killed before it could use it */
        if (mkdir(directory, 0755) < 0)
            return error_system(err, "cannot make the cgroup %s", directory);
        chmod(directory, 0755); /* programs size themselves by what they read there */
        strings_add(directories, directory);
        if (!set_limits(directory, request, wanted, &written, err))
            return false;
    }
    *missing = wanted & ~written;
    return true;
}

bool cgroups_make(struct cgroups *cgroups, const char *name, struct launch *launch,
                  struct error *err)
{
    struct system_scope *scope = &cgroups->scope;
    if (scope->name && !file_exists(scope->keepers) && !system_scope_open(scope, scope->name, err))
        return false;
    launch->keeper_cgroup = text_copy(scope->keepers);
    unsigned missing = 0;
    if (!make_limited(cgroups, name, &launch->spec.request, &launch->cgroups, &missing, err))
        return false;
    missing &= ~cgroups->unsupported;
    return !missing || !cgroups->prefixes.count ||
           error_set(err, "the cgroup %s has no control file for %s", launch->cgroups.items[0],
                     missing & CONTROL_MEMORY ? "memory"
                     : missing & CONTROL_SWAP ? "swap"
                                              : "CPU weight");
}

/* Under version 1 our own cgroups are those that the unit has had delegated. */
static void use_own_cgroups(struct cgroups *cgroups, const char *name)
{
    AUTO_FREE char *own = file_text("/proc/self/cgroup");
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(own), "\n");
    FOR_EACH(line, &lines) {
        AUTO_FREE char *parent = parent_for_jobs(*line);
        if (parent)
            strings_take(&cgroups->prefixes, text_format("%s/%s-", parent, name));
    }
}

void cgroups_open(struct cgroups *cgroups, const char *key)
{
    AUTO_FREE char *name = text_format("gpulot-%08x", (unsigned)text_hash(key, strlen(key)));
    if (!is_version_2() || !systemd_is_running()) {
        use_own_cgroups(cgroups, name);
    } else if (system_scope_open(&cgroups->scope, name, &cgroups->problem)) {
        strings_take(&cgroups->prefixes, path_join(cgroups->scope.directory, "job-"));
    } else {
        system_scope_free(&cgroups->scope);
        return;
    }
    AUTO(strings) trial = {0};
    struct request request = {.cpus = 1, .mem_mib = 1024};
    if (make_limited(cgroups, "trial", &request, &trial, &cgroups->unsupported,
                     &cgroups->problem) &&
        cgroups->unsupported & CONTROL_MEMORY)
        error_set(&cgroups->problem, "the kernel's memory controller is not available");
    cgroups_remove(&trial);
    if (cgroups->problem.message)
        strings_free(&cgroups->prefixes);
    if (cgroups->prefixes.count && cgroups->unsupported & CONTROL_CPU)
        say("jobs get no CPU weights: the kernel's CPU controller is not available");
    if (cgroups->prefixes.count && cgroups->unsupported & CONTROL_SWAP)
        say("jobs can use swap beyond their --mem: the kernel does not account for swap");
}

void cgroups_free(struct cgroups *cgroups)
{
    strings_free(&cgroups->prefixes);
    system_scope_free(&cgroups->scope);
    error_free(&cgroups->problem);
}

void cgroups_add_members(const struct strings *directories, struct processes *members)
{
    AUTO(strings) pids = {0};
    cgroups_read_words(directories, "cgroup.procs", &pids);
    FOR_EACH(word, &pids) {
        int64_t pid;
        struct process process;
        if (text_to_integer(*word, 2, INT32_MAX, &pid) && process_read((pid_t)pid, &process) &&
            process.state != 'Z' && !processes_contain(members, process.pid))
            *LIST_ADD(members) = process;
    }
}

void cgroups_remove(const struct strings *directories)
{
    FOR_EACH(directory, directories)
        rmdir(*directory);
}
