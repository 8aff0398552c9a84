/* A frame of text, written a row at a time and cut off at its edges. Everything on it passes
 * through here, so nothing on it is a control character, and without UTF-8 all of it is ASCII. */
#pragma once

#include "base/text.h"

enum style {
    PLAIN,
    FAINT,
    STRONG,
    HEADING,
    CHOSEN,
    GOOD,
    WARNING,
    BAD,
    OWN_LOT,
    OTHERS_LOT,
    FOREIGN,
    STYLE_COUNT
};

struct span {
    int row, column;
    enum style style;
    char *text;
};

struct screen {
    int width, height;
    bool utf8;       /* and then the locale must be one that has it */
    int row, column; /* where the next text goes */
    LIST(struct span);
};

void screen_free(struct screen *screen);

static inline int screen_rows_left(const struct screen *screen)
{
    return screen->height - screen->row;
}

static inline const char *glyph(const struct screen *screen, const char *utf8, const char *ascii)
{
    return screen->utf8 ? utf8 : ascii;
}

void screen_put(struct screen *screen, enum style style, const char *pattern, ...) PRINTF(3, 4);
/* Text in exactly so many columns, set to the left or with a negative number to the right; and a
 * space after it. */
void screen_cell(struct screen *screen, enum style style, int columns, const char *pattern, ...)
    PRINTF(4, 5);
void screen_repeat(struct screen *screen, enum style style, int count, const char *text);
void screen_next_row(struct screen *screen);
/* Gives the whole row one style, from edge to edge, and goes to the next. */
void screen_end_row_as(struct screen *screen, enum style style);

/* Its rows up to the last that has anything, each with a line end and no space before that. */
char *screen_text(const struct screen *screen);
