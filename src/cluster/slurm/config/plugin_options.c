#include "cluster/slurm/config/plugin_options.h"

#include <strings.h>

#include "compat/sbatch/sbatch.h"
#include "core/job/units.h"

static const char *value_of(const char *word, const char *start)
{
    return strncasecmp(word, start, strlen(start)) == 0 ? word + strlen(start) : NULL;
}

static bool parse_word(const char *word, struct plugin_options *options, struct error *err)
{
    const char *value;
    if ((value = value_of(word, "shard=")))
        return parse_size(value, &options->shard_mib, err) &&
               (options->shard_mib || error_set(err, "the size of a shard must be more than 0"));
    if ((value = value_of(word, "fence=")))
        return options->has_fence = fence_level_parse(value, &options->fence, err);
    if ((options->state = value_of(word, "state=")))
        return *options->state == '/' || error_set(err, "the path must start with /");
    return error_set(err, "there is no such option; choose shard=SIZE, fence=LEVEL or state=DIR");
}

bool plugin_options_parse(char *const *words, size_t count, struct plugin_options *options,
                          struct error *err)
{
    *options = (struct plugin_options){DEFAULT_SHARD_MIB};
    for (size_t i = 0; i < count; i++)
        if (!parse_word(words[i], options, err))
            return error_context(err, "'%s'", words[i]);
    return true;
}
