/* The file that `submit --from` takes. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    LONGEST_COMMAND_BYTES = 128 * 1024 - 1 /* the kernel's, for one argument */
};

#define LONG_LINE_ERROR "the line is longer than the limit of 128 KiB"

/* Reads the whole list into `text`. Fails as soon as it has a NUL byte, too long a line or too
 * many lines, so an endless pipe is not read forever. `name` is used in errors. */
bool command_list_read(int fd, const char *name, struct buffer *text, struct error *err);
