/* Showing untrusted text on a terminal, and the terminal's size. */
#pragma once

#include "base/text.h"

/* Adds a program's output to `out`, made safe for a terminal. Tabs and line ends are kept, escape
 * sequences for colour and movement are dropped, and the rest is escaped as by text_printable().
 * Returns how many bytes it used: unless `is_end`, an incomplete character or sequence at the end
 * is left for the next call. */
size_t terminal_sanitize(const char *data, size_t size, bool is_end, struct buffer *out);

/* Advances `*text`, which must be valid UTF-8, by one character. Returns its width in columns, or
 * -1 if the locale does not know it. */
int step_over_character(const char **text);
/* The width of valid UTF-8 in columns. A character that the locale does not know counts as one. */
int columns_of(const char *text);

/* Takes LC_CTYPE from the environment, and says whether that is UTF-8. */
bool terminal_adopt_locale(void);

struct terminal_size {
    int columns, rows; /* each is 0 if unknown */
};

/* The size of the terminal on standard output, or else COLUMNS and LINES, which `watch` sets. */
struct terminal_size terminal_size(void);
