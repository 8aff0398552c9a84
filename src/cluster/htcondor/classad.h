/* ClassAds in the long form that HTCondor saves and its hooks print: one "Name = value" on each
 * line. Names are case-insensitive, and the last duplicate wins. Expressions are not evaluated. In
 * this form a backslash in a string is literal, except before a quote. */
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

/* On a malformed line these fail and name the first one, but `ad` still gets the other lines. */
bool classad_parse(const char *bytes, size_t size, struct classad *ad, struct error *err);
bool classad_read(const char *path, struct classad *ad, struct error *err);
void classad_free(struct classad *ad);

/* The attribute's unparsed value, or NULL if it is missing or `undefined`. */
const char *classad_value(const struct classad *ad, const char *name);
/* Reads a non-negative integer, which may be written as a real number. Fails if it is missing. */
bool classad_count(const struct classad *ad, const char *name, int64_t *count, struct error *err);
/* The attribute's text, allocated and unquoted, or NULL if it is not a single string literal. */
char *classad_string(const struct classad *ad, const char *name);
bool classad_is_true(const struct classad *ad, const char *name);

/* Returns `text` as an allocated string literal, with unprintable bytes written as \xNN. */
char *classad_quote(const char *text);
/* Adds the line `name = "text"`. */
void classad_add_string(struct buffer *out, const char *name, const char *text);
