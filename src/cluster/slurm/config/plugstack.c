#include "cluster/slurm/config/plugstack.h"

#include <glob.h>
#include <strings.h>

#include "base/file.h"
#include "cluster/slurm/config/plugin_options.h"

static void add_matches(const char *path, const char *pattern, struct strings *paths)
{
    AUTO_FREE char *directory = path_directory(path);
    AUTO_FREE char *absolute = path_join(directory, pattern);
    glob_t found;
    if (glob(absolute, 0, NULL, &found) == 0)
        strings_add_all(paths, found.gl_pathv);
    globfree(&found);
}

static bool read_file(struct plugstack *plugstack, const char *path, int depth, struct error *err)
{
    if (depth > DEEPEST_INCLUDE || ++plugstack->files > MOST_INCLUDES)
        return error_set(err, "too many files are included; does %s include itself?", path);
    AUTO(strings) lines = {0};
    if (!conf_read_lines(path, &lines, &plugstack->files_with_bom, err))
        return false;
    for (size_t i = 0; i < lines.count && !plugstack->place; i++) {
        AUTO(strings) words = {0};
        AUTO(strings) included = {0};
        strings_split(&words, lines.items[i], " \t\r");
        if (words.count < 2)
            continue;
        if (strcasecmp(words.items[0], "include") == 0) {
            add_matches(path, words.items[1], &included);
        } else if (text_equal(path_base(words.items[1]), PLUGIN_FILE)) {
            plugstack->place = text_format("%s:%zu", path, i + 1);
            strings_add_all(&plugstack->words, words.items);
        }
        FOR_EACH(other, &included)
            if (!read_file(plugstack, *other, depth + 1, err))
                return false;
    }
    return true;
}

bool plugstack_read(struct plugstack *plugstack, const struct site *site, struct error *err)
{
    const char *name = conf_value(&site->slurm, "PlugStackConfig");
    plugstack->path = site_path(site, name ? name : "plugstack.conf");
    return !file_exists(plugstack->path) || read_file(plugstack, plugstack->path, 0, err);
}

void plugstack_free(struct plugstack *plugstack)
{
    free(plugstack->path);
    free(plugstack->place);
    strings_free(&plugstack->words);
    strings_free(&plugstack->files_with_bom);
}
