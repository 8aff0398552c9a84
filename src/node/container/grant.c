#include "node/container/grant.h"

#include "base/env.h"
#include "base/file.h"
#include "cap/environment.h"
#include "cap/visible.h"
#include "nvidia/devices.h"
#include "nvidia/toolkit.h"

#define SYSTEM_PRELOAD_FILE "/etc/ld.so.preload"

void container_request_free(struct container_request *request)
{
    strings_free(&request->names);
    strings_free(&request->toolkit_names);
    free(request->visible);
}

void container_grant_free(struct container_grant *grant)
{
    strings_free(&grant->uuids);
    strings_free(&grant->devices);
    strings_free(&grant->variables);
    FOR_EACH(mount, &grant->mounts) {
        free(mount->source);
        free(mount->target);
    }
    free(grant->mounts.items);
    free(grant->note);
}

static bool is_device_directory(const struct container_job *job, const char *path)
{
    const char *rest = text_after(path, job->device_dir);
    return rest && !rest[strspn(rest, "/")];
}

bool container_request_device(struct container_request *request, const struct container_job *job,
                              const char *device)
{
    const char *cdi_name = text_after(device, CDI_GPU_PREFIX);
    if (cdi_name) {
        strings_add(&request->names, cdi_name);
        return request->by_cdi = true;
    }
    AUTO_FREE char *path = text_slice(device, strcspn(device, ":"));
    request->sees_all_nodes |= is_device_directory(job, path);
    int64_t minor = nvidia_minor_of_name(path);
    if (minor == NO_MINOR)
        return false;
    const char *name = path;
    for (size_t i = 0; i < job->nodes.count; i++)
        if (nvidia_minor_of_name(job->nodes.items[i]) == minor)
            name = job->count->file->gpus[i].uuid;
    strings_add(&request->names, name);
    return request->by_node = true;
}

bool container_request_variable(struct container_request *request, const char *name,
                                const char *value)
{
    if (text_equal(name, VISIBLE_GPUS_VARIABLE)) {
        text_replace(&request->visible, text_copy(value));
        return true;
    }
    if (!text_equal(name, CONTAINER_GPUS_VARIABLE))
        return text_equal(name, COUNT_VARIABLE);

    AUTO(strings) names = {0};
    strings_split(&names, value && !*value ? NO_TOOLKIT_GPUS : or_empty(value), ", ");
    FOR_EACH(entry, &names) {
        const char *cdi_name = text_after(*entry, CDI_GPU_PREFIX);
        strings_add(&request->toolkit_names, cdi_name ? cdi_name : *entry);
    }
    return true;
}

void container_request_mount(struct container_request *request, const struct container_job *job,
                             const char *source, const char *target)
{
    request->sees_all_nodes |= is_device_directory(job, source) && is_device_directory(job, target);
    request->has_own_preload |= text_equal(target, SYSTEM_PRELOAD_FILE);
}

static bool means_no_gpus(const struct strings *names)
{
    return strings_contain(names, "none") || strings_contain(names, NO_TOOLKIT_GPUS);
}

static struct visible choose_gpus(const struct container_job *job,
                                  const struct container_request *request, char **note)
{
    const struct strings *names =
        request->names.count || request->count ? &request->names : &request->toolkit_names;
    AUTO(strings) distinct = {0};
    FOR_EACH(name, names)
        if (!strings_contain(&distinct, *name))
            strings_add(&distinct, *name);
    AUTO_FREE char *list = strings_join(&distinct, ",");
    bool wants_all = !*list || strings_contain(names, "all") || text_equal(list, job->indexes);
    struct visible chosen = visible_choose(job->count, wants_all              ? NULL
                                                       : means_no_gpus(names) ? ""
                                                                              : list);
    if (!job->count->gpu_count && (*list || request->count) && !means_no_gpus(names))
        *note = text_copy("this job asked for no GPU, so its container gets none");
    else if (chosen.corrected)
        *note = text_format("%s is not a list of this job's GPUs, so the container gets the job's "
                            "own instead",
                            list);
    else if (!*list && request->count > chosen.count)
        *note = text_format("this job has %d GPU%s, so its container gets no more", chosen.count,
                            plural(chosen.count));
    if (!*list && request->count > 0)
        chosen.count = (int)smaller(chosen.count, request->count);
    return chosen;
}

/* Whether each entry is a number that a container with so many GPUs has, or -1. */
static bool lists_positions(const char *list, size_t gpu_count)
{
    AUTO(strings) entries = {0};
    strings_split(&entries, list, ",");
    int64_t ignored;
    FOR_EACH(entry, &entries)
        if (!text_to_integer(*entry, -1, (int64_t)gpu_count - 1, &ignored))
            return false;
    return true;
}

/* The library reads numbers as places among all the job's GPUs, so only UUIDs can name fewer. Many
 * programs cannot read those, though. */
static char *visible_list(const struct container_job *job, const char *own,
                          const struct strings *uuids)
{
    bool has_all = uuids->count == job->count->gpu_count;
    if (own && lists_positions(own, has_all ? uuids->count : 0))
        return text_copy(own);
    AUTO(strings) numbers = {0};
    for (size_t i = 0; i < uuids->count; i++)
        strings_take(&numbers, text_format("%zu", i));
    return strings_join(has_all ? &numbers : uuids, ",");
}

static void add_mount(struct container_grant *grant, const char *source, const char *target,
                      bool is_writable)
{
    *LIST_ADD(&grant->mounts) =
        (struct container_mount){text_copy(source), text_copy(target), is_writable};
}

/* The library is loaded through the system's file, so that an image's own LD_PRELOAD stays. */
static void add_cap(const struct container_job *job, const struct container_request *request,
                    struct container_grant *grant)
{
    AUTO_FREE char *library = path_join(job->inside, CAP_LIBRARY);
    add_mount(grant, job->library, library, false);
    if (request->has_own_preload)
        env_set(&grant->variables, "LD_PRELOAD", library);
    else
        add_mount(grant, job->preload_file, SYSTEM_PRELOAD_FILE, false);
    AUTO(strings) counts = {0};
    for (size_t i = 0; i < job->count_files.count; i++) {
        strings_take(&counts, text_format("%s/count-%zu", job->inside, i));
        add_mount(grant, job->count_files.items[i], counts.items[i], true);
    }
    AUTO_FREE char *lots = strings_join(&counts, ":");
    env_set(&grant->variables, COUNT_VARIABLE, lots);
}

struct container_grant container_grant_for(const struct container_job *job,
                                           const struct container_request *request)
{
    struct container_grant grant = {0};
    struct visible chosen = choose_gpus(job, request, &grant.note);
    for (int i = 0; i < chosen.count; i++) {
        const char *uuid = job->count->file->gpus[chosen.places[i]].uuid;
        strings_add(&grant.uuids, uuid);
        if (request->by_cdi)
            strings_take(&grant.devices, text_format(CDI_GPU_PREFIX "%s", uuid));
        if (request->by_node)
            strings_add(&grant.devices, job->nodes.items[chosen.places[i]]);
    }
    /* Always, since CUDA images set it to "all", which counts where the toolkit's runtime is the
     * default. With CDI, the toolkit must add nothing. */
    AUTO_FREE char *uuids = strings_join(&grant.uuids, ",");
    const char *no_gpus =
        strings_contain(&request->toolkit_names, "none") ? "none" : NO_TOOLKIT_GPUS;
    env_set(&grant.variables, CONTAINER_GPUS_VARIABLE,
            *uuids && !request->by_cdi ? uuids : no_gpus);
    AUTO_FREE char *visible = visible_list(job, request->visible, &grant.uuids);
    env_set(&grant.variables, VISIBLE_GPUS_VARIABLE, visible);
    add_cap(job, request, &grant);
    FOR_EACH(node, &job->other_nodes)
        if (request->sees_all_nodes)
            add_mount(&grant, "/dev/null", *node, true);
    return grant;
}
