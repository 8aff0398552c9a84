/* The gpulot program that the plugin starts, with slurmd's rights, for every step. */
#pragma once

#include "base/error.h"

/* PREFIX/bin/gpulot, for a plugin in PREFIX/lib/gpulot. The caller frees it. */
char *plugin_program_path(const char *plugin);
/* Returns false if this process is root and another user could change what the absolute `path`
 * leads to: the file, a directory above it, or a symbolic link on the way. Also returns false,
 * with ENOENT in `err`, if it does not exist. */
bool plugin_program_is_safe(const char *path, struct error *err);
