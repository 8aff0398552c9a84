/* The end of a log, as lines that are safe to show. */
#pragma once

#include "base/text.h"

/* Adds the last `most` lines that are the job's own and not blank. Colours are dropped, a progress
 * bar is left as it was last drawn, and a long line is cut. */
void tail_split(const struct buffer *bytes, size_t most, struct strings *lines);
/* Like tail_split(), for a file. Returns false unless it is a readable regular file. */
bool tail_read(const char *path, size_t most, struct strings *lines);
/* Returns the last line that looks like an error, or else the last line. NULL if there are none. */
const char *tail_error_line(const struct strings *lines);
