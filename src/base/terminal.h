/* Other people's text on a terminal, and the terminal's size. */
#pragma once

#include "base/text.h"

/* Adds a program's output to `out` with nothing left in it that a terminal would obey, but for tabs
 * and line ends: sequences for colour and movement go, and the rest is as text_printable() has it.
 * Returns how much it took, which unless `is_end` leaves out a character or sequence cut short. */
size_t terminal_sanitize(const char *data, size_t size, bool is_end, struct buffer *out);

/* For valid UTF-8. The first returns the character's columns, or -1 if the locale does not know it;
 * the second counts such a character as one. */
int step_over_character(const char **text);
int columns_of(const char *text);

/* Takes LC_CTYPE from the environment, and says whether that is UTF-8. */
bool terminal_adopt_locale(void);

struct terminal_size {
    int columns, rows; /* each is 0 if unknown */
};

/* That of standard output, or else what COLUMNS and LINES say, which `watch` sets. */
struct terminal_size terminal_size(void);
