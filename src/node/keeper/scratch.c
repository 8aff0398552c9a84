#include "node/keeper/scratch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"

#define USUAL_TMPDIR "/tmp"

/* Where the directory may be, in the order of preference. */
static void list_places(const struct launch *launch, struct strings *places)
{
    const struct strings *env = &launch->context.env;
    const char *parents[] = {env_get(env, "SLURM_TMPDIR"), env_get(env, "TMPDIR"), USUAL_TMPDIR,
                             "/var/tmp"};
    for (size_t i = 0; launch->scratch_name && i < COUNT(parents); i++)
        if (*or_empty(parents[i]) == '/')
            strings_take(places, path_join(parents[i], launch->scratch_name));
}

static char *choose_tmpdir(const struct scratch *scratch, const struct launch *launch)
{
    const char *given = env_get(&launch->context.env, "TMPDIR");
    if (!given || access(given, W_OK | X_OK) < 0)
        return text_copy(scratch->slurm_tmpdir);
    /* In an allocation it is the site's, which jobs expect to have to themselves. */
    if (!env_get(&launch->context.env, "SLURM_JOB_ID") || *given != '/')
        return NULL;
    AUTO_FREE char *own = path_join(given, launch->scratch_name);
    return text_copy(mkdir(own, 0700) == 0 ? own : scratch->slurm_tmpdir);
}

bool scratch_make(struct scratch *scratch, const struct launch *launch, struct error *err)
{
    AUTO(strings) places = {0};
    list_places(launch, &places);
    FOR_EACH(place, &places) {
        if (mkdir(*place, 0700) == 0) {
            scratch->slurm_tmpdir = text_copy(*place);
            scratch->tmpdir = choose_tmpdir(scratch, launch);
            return true;
        }
    }
    return !places.count ||
           error_system(err, "cannot make the job's scratch directory in TMPDIR, /tmp or /var/tmp");
}

static void export_one(const char *name, const char *path, const struct launch *launch,
                       struct strings *env)
{
    const char *exported = env_get(env, name);
    if (path && (!exported || text_equal(exported, env_get(&launch->context.env, name))))
        env_set(env, name, path);
}

void scratch_export(const struct scratch *scratch, const struct launch *launch, struct strings *env)
{
    export_one("SLURM_TMPDIR", scratch->slurm_tmpdir, launch, env);
    export_one("TMPDIR", scratch->tmpdir, launch, env);
    /* --export may have left out the user's own. */
    if (!env_get(env, "TMPDIR"))
        export_one("TMPDIR", scratch->slurm_tmpdir, launch, env);
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->slurm_tmpdir)
        remove_tree(scratch->slurm_tmpdir);
    if (scratch->tmpdir && !text_equal(scratch->tmpdir, scratch->slurm_tmpdir))
        remove_tree(scratch->tmpdir);
    text_replace(&scratch->slurm_tmpdir, NULL);
    text_replace(&scratch->tmpdir, NULL);
}

void scratch_remove_abandoned(const struct launch *launch)
{
    AUTO(strings) places = {0};
    list_places(launch, &places);
    FOR_EACH(place, &places)
        remove_tree(*place);
}

void scratch_leave(struct strings *env)
{
    const char *path = or_empty(env_get(env, "TMPDIR")), *name = strstr(path, "/" SCRATCH_PREFIX);
    if (!name)
        return;
    AUTO_FREE char *parent = text_slice(path, (size_t)(name - path));
    if (text_equal(parent, USUAL_TMPDIR))
        env_unset(env, "TMPDIR");
    else
        env_set(env, "TMPDIR", parent);
}
