/* The file that `--from` takes. */
#pragma once

#include "base/error.h"

typedef bool command_visitor(const char *line, void *context, struct error *err);

/* Calls `visit` for each command in the file, or in standard input if `path` is "-". Fails if there
 * is none, and as soon as it reads a NUL byte, too long a line or too many lines, so an endless
 * pipe is not read forever. An error starts with the file and the line. */
bool command_list_each(const char *path, command_visitor *visit, void *context, struct error *err);
/* The same, but it first calls `preview` for every command. */
bool command_list_preview_each(const char *path, command_visitor *preview, command_visitor *visit,
                               void *context, struct error *err);
