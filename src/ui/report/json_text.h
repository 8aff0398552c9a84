/* JSON values that the report and the commands share. */
#pragma once

#include <jansson.h>

#include "core/job/values.h"

/* Returns JSON null for NULL. Invalid UTF-8 is escaped, because jansson would reject the string. */
static inline json_t *json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_utf8(text) : NULL;
    return valid ? json_string(valid) : json_null();
}

static inline json_t *json_texts(const struct strings *strings)
{
    json_t *array = json_array();
    FOR_EACH(text, strings)
        json_array_append_new(array, json_text(*text));
    return array;
}

/* A job's parameters, as an object of strings. */
static inline json_t *json_params(const struct job_values *values)
{
    json_t *object = json_object();
    FOR_EACH(param, &values->params) {
        AUTO_FREE char *name = param_name(*param);
        json_object_set_new(object, name, json_text(param_value(*param)));
    }
    return object;
}

/* Returns JSON null unless `known`. */
static inline json_t *integer_if(bool known, int64_t value)
{
    return known ? json_integer(value) : json_null();
}
