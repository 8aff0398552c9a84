/* Lets `gpulot run` give a command the same input a second time. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

struct input_position {
    int fd;
    off_t offset;
};

struct saved_input {
    LIST(struct input_position);
    bool has_stream; /* a pipe or a socket, whose data is gone once it has been read */
};
DEFINE_LIST_FREE(saved_input);

/* Notes the positions of the inputs that a command would inherit: standard input, and every other
 * descriptor that is open only for reading, such as that of a shell's <(...). */
void saved_input_take(struct saved_input *saved);
/* Returns the inputs to those positions. False if the command may have read something that it
 * cannot read again. A terminal does not count, since its user can type again. */
bool saved_input_rewind(const struct saved_input *saved);
