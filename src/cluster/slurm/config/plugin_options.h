/* The words after the plugin's path in plugstack.conf. */
#pragma once

#include "node/fence/fence.h"

#define PLUGIN_FILE "spank_gpulot.so"
#define FILTER_FILE "cli_filter.lua"

struct plugin_options {
    int64_t shard_mib;
    bool has_fence; /* fence= was given */
    enum fence_level fence;
    const char *state; /* points into the words; NULL for the default */
};

bool plugin_options_parse(char *const *words, size_t count, struct plugin_options *options,
                          struct error *err);
