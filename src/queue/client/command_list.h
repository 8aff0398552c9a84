/* The file that `submit --from` takes. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    LONGEST_COMMAND_BYTES = 128 * 1024 - 1 /* the kernel's, for one argument */
};

#define LONG_LINE_ERROR "the line is longer than the limit of 128 KiB"

/* Reads all of it, but stops as soon as it is plainly no list that one submit can take, so that an
 * endless pipe costs little. `name` is for errors. */
bool command_list_read(int fd, const char *name, struct buffer *text, struct error *err);
