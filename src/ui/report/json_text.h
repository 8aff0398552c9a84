/* Users' text as a JSON value. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* Returns JSON null for NULL. Invalid UTF-8 is escaped, because jansson would reject the string. */
static inline json_t *json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_utf8(text) : NULL;
    return valid ? json_string(valid) : json_null();
}
