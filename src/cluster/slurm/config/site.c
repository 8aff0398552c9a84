#include "cluster/slurm/config/site.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/file.h"
#include "compat/commands/hostlist.h"

enum {
    MOST_DEVICES = 1024
};

char *site_path(const struct site *site, const char *name)
{
    AUTO_FREE char *directory = path_directory(site->slurm_path);
    return path_join(directory, name);
}

/* Slurm takes K, M and G as powers of 1024. */
static bool read_count(const char *text, int64_t *count)
{
    size_t digits = strspn(text, "0123456789");
    AUTO_FREE char *number = text_slice(text, digits);
    static const char units[] = "kmg";
    const char *unit = text[digits] ? strchr(units, tolower((unsigned char)text[digits])) : NULL;
    if (!text_to_integer(number, 0, INT32_MAX, count) || text[digits + (unit != NULL)])
        return false;
    *count = smaller(unit ? *count << 10 * (unit - units + 1) : *count, INT32_MAX);
    return true;
}

static struct resource *resource_called(struct site *site, const char *name)
{
    if (strcasecmp(or_empty(name), "gpu") == 0)
        return &site->gpu;
    return strcasecmp(or_empty(name), "shard") == 0 ? &site->shard : NULL;
}

/* Each item is NAME[:TYPE][:no_consume][:COUNT], perhaps with "(S:0-1)" after it. */
static void read_node_gres(struct site *site, const char *gres)
{
    AUTO(strings) items = {0};
    strings_split(&items, gres, ", ");
    FOR_EACH(item, &items) {
        AUTO(strings) parts = {0};
        (*item)[strcspn(*item, "(")] = '\0';
        strings_split(&parts, *item, ":");
        struct resource *resource = parts.count ? resource_called(site, parts.items[0]) : NULL;
        if (!resource)
            continue;
        int64_t count;
        bool counted = read_count(parts.items[parts.count - 1], &count);
        bool typed = parts.count - counted > 1 && strcasecmp(parts.items[1], "no_consume") != 0;
        *LIST_ADD(&resource->declared) =
            (struct declared){typed ? text_copy(parts.items[1]) : NULL, counted ? count : 1};
    }
}

static bool expand(const struct conf_line *line, const char *list, struct strings *names,
                   struct error *err)
{
    return hostlist_expand(or_empty(list), names, err) || error_context(err, "%s", line->place);
}

/* Looks for `name` among the values of `key`, NodeName or NodeHostname. */
static bool find_node(struct site *site, const char *key, const char *name, struct error *err)
{
    const char *default_gres = "";
    FOR_EACH(line, &site->slurm) {
        if (!conf_line_starts(line, "NodeName"))
            continue;
        const char *gres = conf_line_value(line, "Gres");
        if (strcasecmp(line->values.items[0], "DEFAULT") == 0) {
            default_gres = gres ? gres : default_gres;
            continue;
        }
        AUTO(strings) nodes = {0};
        AUTO(strings) names = {0};
        if (!expand(line, conf_line_value(line, key), &names, err))
            return false;
        size_t at = 0;
        while (at < names.count && !text_equal(names.items[at], name))
            at++;
        if (at == names.count)
            continue;
        if (!expand(line, line->values.items[0], &nodes, err))
            return false;
        if (at < nodes.count)
            text_replace(&site->node, text_copy(nodes.items[at]));
        site->node_place = line->place;
        read_node_gres(site, gres ? gres : default_gres);
        break;
    }
    return true;
}

static bool read_devices(struct resource *resource, const struct conf_line *line, struct error *err)
{
    const char *parts = conf_line_value(line, "MultipleFiles");
    const char *list = parts ? parts : conf_line_value(line, "File");
    const char *count = conf_line_value(line, "Count");
    struct listed listed = {line->place, conf_line_value(line, "Type"), .parts = parts};
    AUTO(strings) files = {0};
    if (!expand(line, list ? list : conf_line_value(line, "Files"), &files, err))
        return false;
    if (resource->listed.count + files.count > MOST_DEVICES)
        return error_set(err, "%s: a node can have %d devices at most", line->place, MOST_DEVICES);
    size_t devices = files.count && !parts ? files.count : 1;
    listed.count = (int64_t)devices;
    if (count && !read_count(count, &listed.count))
        return error_set(err, "%s: Count=%s is not a number", line->place, count);
    listed.count /= (int64_t)devices;
    for (size_t i = 0; i < devices; i++) {
        listed.file = files.count ? text_copy(files.items[i]) : NULL;
        *LIST_ADD(&resource->listed) = listed;
    }
    return true;
}

static bool read_gres(struct site *site, struct error *err)
{
    const char *everywhere = NULL, *here = NULL;
    FOR_EACH(line, &site->gres) {
        const char *list = conf_line_value(line, "NodeName");
        AUTO(strings) nodes = {0};
        if (!expand(line, list, &nodes, err))
            return false;
        if (list && !strings_contain(&nodes, site->node))
            continue;
        if (conf_line_value(line, "AutoDetect"))
            *(list ? &here : &everywhere) = conf_line_value(line, "AutoDetect");
        struct resource *resource = resource_called(site, conf_line_value(line, "Name"));
        if (resource && !read_devices(resource, line, err))
            return false;
    }
    const char *method = here ? here : everywhere;
    site->detects = method && strcasecmp(method, "off") != 0;
    site->detects_by_nvml = method && strcasecmp(method, "nvml") == 0;
    return true;
}

static bool read_if_there(struct conf *conf, const char *path, struct error *err)
{
    if (conf_read(conf, path, err))
        return true;
    if (err->number != ENOENT)
        return false;
    error_free(err);
    return true;
}

bool site_read(struct site *site, const char *slurm_path, const char *name, struct error *err)
{
    site->node = text_copy(name);
    site->slurm_path = text_copy(slurm_path);
    site->gres_path = site_path(site, "gres.conf");
    site->cgroup_path = site_path(site, "cgroup.conf");
    return conf_read(&site->slurm, slurm_path, err) &&
           read_if_there(&site->gres, site->gres_path, err) &&
           read_if_there(&site->cgroup, site->cgroup_path, err) &&
           find_node(site, "NodeName", name, err) &&
           (site->node_place || find_node(site, "NodeHostname", name, err)) && read_gres(site, err);
}

static void resource_free(struct resource *resource)
{
    FOR_EACH(declared, &resource->declared)
        free(declared->type);
    FOR_EACH(listed, &resource->listed)
        free(listed->file);
    free(resource->declared.items);
    free(resource->listed.items);
}

void site_free(struct site *site)
{
    free(site->node);
    free(site->slurm_path);
    free(site->gres_path);
    free(site->cgroup_path);
    conf_free(&site->slurm);
    conf_free(&site->gres);
    conf_free(&site->cgroup);
    resource_free(&site->gpu);
    resource_free(&site->shard);
    *site = (struct site){0};
}

int64_t resource_declared_count(const struct resource *resource)
{
    int64_t count = 0;
    FOR_EACH(declared, &resource->declared)
        count += declared->count;
    return count;
}

bool site_constrains_devices(const struct site *site)
{
    static const char *const yes[] = {"yes", "true", "up", "1"};
    for (size_t i = 0; i < COUNT(yes); i++)
        if (conf_lists(&site->cgroup, "ConstrainDevices", yes[i]))
            return conf_lists(&site->slurm, "TaskPlugin", "cgroup");
    return false;
}
