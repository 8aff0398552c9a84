/* Users' text as a JSON value. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* null for NULL. Bytes that are not UTF-8 are spelt out, since jansson would drop the text. */
static inline json_t *json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_utf8(text) : NULL;
    return valid ? json_string(valid) : json_null();
}
