/* ClassAds in the long form that HTCondor saves and that its hooks print: "Name = value", one a
 * line. Names have no case, and the last of a name counts. Expressions are kept, not evaluated.
 *
 * In this form a backslash in a string stands for itself, except before a quote. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    LARGEST_AD_BYTES = 4 << 20
};

struct attribute {
    char *name, *value;
};

struct classad {
    LIST(struct attribute);
};

/* An error names the first line that is no attribute. `ad` has the other lines even so. */
bool classad_parse(const char *bytes, size_t size, struct classad *ad, struct error *err);
bool classad_read(const char *path, struct classad *ad, struct error *err);
void classad_free(struct classad *ad);

/* As it was written, or NULL if it is missing or `undefined`. */
const char *classad_value(const struct classad *ad, const char *name);
/* A whole number from 0 up, which HTCondor may have written as a real one. */
bool classad_count(const struct classad *ad, const char *name, int64_t *count, struct error *err);
/* NULL unless it is one string. */
char *classad_string(const struct classad *ad, const char *name);
bool classad_is_true(const struct classad *ad, const char *name);

/* `text` as a string. What a line of an ad cannot hold is spelt \xNN. */
char *classad_quote(const char *text);
/* Adds the line `name = "text"`. */
void classad_add_string(struct buffer *out, const char *name, const char *text);
