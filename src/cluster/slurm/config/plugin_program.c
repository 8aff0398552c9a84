#include "cluster/slurm/config/plugin_program.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

char *plugin_program_path(const char *plugin)
{
    AUTO_FREE char *real = realpath(plugin, NULL);
    AUTO_FREE char *directory = path_directory(real ? real : plugin);
    AUTO_FREE char *lib = path_directory(directory);
    AUTO_FREE char *prefix = path_directory(lib);
    return path_join(prefix, "bin/gpulot");
}

/* It works from / downwards, so nobody but root can change a part once it has been checked. */
static bool only_root_can_change(const char *path, struct error *err)
{
    AUTO_FREE char *parent = path_directory(path);
    struct stat status;
    if (!text_equal(parent, path) && !only_root_can_change(parent, err))
        return false;
    if (lstat(path, &status) < 0)
        return error_system(err, "cannot read %s", path);
    if (status.st_uid != 0)
        return error_set(err, "%s does not belong to root; chown it", path);
    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX + 1] = "";
        if (readlink(path, target, PATH_MAX) < 0)
            return error_system(err, "cannot read %s", path);
        AUTO_FREE char *next = path_join(parent, target);
        return only_root_can_change(next, err);
    }
    /* In a sticky directory such as /tmp, only the owner can rename or remove an entry. */
    bool is_sticky = S_ISDIR(status.st_mode) && status.st_mode & S_ISVTX;
    return is_sticky || !(status.st_mode & (S_IWGRP | S_IWOTH)) ||
           error_set(err, "users other than root can write to %s; chmod go-w it", path);
}

bool plugin_program_is_safe(const char *path, struct error *err)
{
    /* This also fails for a loop of links. */
    if (access(path, F_OK) < 0)
        return error_system(err, "cannot run %s", path);
    return geteuid() != 0 || only_root_can_change(path, err) ||
           error_context(err, "root will not run %s", path);
}
