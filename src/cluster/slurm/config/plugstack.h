/* gpulot's line in a site's plugstack.conf, or in a file that it includes. */
#pragma once

#include "cluster/slurm/config/site.h"

struct plugstack {
    char *path;
    char *place;          /* "FILE:LINE" of gpulot's line; NULL if there is none */
    struct strings words; /* "required" or "optional", the plugin's path, and its options */
    struct strings files_with_bom;
    size_t files;
};

/* Looks for that line. A missing file or line is not an error. */
bool plugstack_read(struct plugstack *plugstack, const struct site *site, struct error *err);
void plugstack_free(struct plugstack *plugstack);
