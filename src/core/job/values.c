#include "core/job/values.h"

#include <ctype.h>

#include "base/env.h"

const struct field job_values_fields[] = {
    FIELD(1, job_values, params),
    FIELD(2, job_values, differences),
    {0},
};

void job_values_free(struct job_values *values)
{
    pack_release(job_values_fields, values);
}

bool job_values_check(const struct job_values *values, struct error *err)
{
    size_t bytes = 0;
    bool well_formed = values->differences.count <= MOST_DIFFERENCES;
    FOR_EACH(difference, &values->differences)
        well_formed &= strlen(*difference) <= LONGEST_DIFFERENCE_BYTES;
    FOR_EACH(param, &values->params) {
        well_formed &= **param != '=' && strchr(*param, '=');
        bytes += strlen(*param);
    }
    if (!well_formed)
        return error_set(err, "a job's parameters are malformed");
    return (values->params.count <= MOST_PARAMS && bytes <= LARGEST_PARAMS_BYTES) ||
           error_set(err, "a job has at most %d parameters, of %d KiB in all", MOST_PARAMS,
                     LARGEST_PARAMS_BYTES >> 10);
}

static bool is_inside_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

void job_values_add_difference(struct job_values *values, const char *text)
{
    if (values->differences.count >= MOST_DIFFERENCES)
        return;
    size_t length = strlen(text);
    if (length <= LONGEST_DIFFERENCE_BYTES) {
        strings_add(&values->differences, text);
        return;
    }
    /* Both ends are kept: the name is at the start, and paths differ at their end. */
    int head = LONGEST_DIFFERENCE_BYTES / 5;
    const char *tail = text + length - head;
    while (head && is_inside_character(text[head]))
        head--;
    while (is_inside_character(*tail))
        tail++;
    strings_take(&values->differences, text_format("%.*s" DIFFERENCE_GAP "%s", head, text, tail));
}

char *job_values_label(const struct job_values *values)
{
    struct buffer label = {0};
    FOR_EACH(difference, &values->differences) {
        bool fits = label.size + strlen(*difference) <= LONGEST_DIFFERENCE_BYTES;
        buffer_printf(&label, "%s%s", label.size ? " " : "", fits ? *difference : "...");
        if (!fits)
            break;
    }
    return values->differences.count ? buffer_take(&label) : NULL;
}

void job_values_export(const struct job_values *values, struct strings *env)
{
    FOR_EACH(param, &values->params) {
        AUTO_FREE char *name = param_name(*param);
        AUTO_FREE char *as_spelled = param_variable(name, false);
        AUTO_FREE char *in_capitals = param_variable(name, true);
        env_set(env, as_spelled, param_value(*param));
        env_set(env, in_capitals, param_value(*param));
    }
}

char *param_name(const char *param)
{
    return text_slice(param, strcspn(param, "="));
}

const char *param_value(const char *param)
{
    const char *equals = strchr(param, '=');
    return equals ? equals + 1 : "";
}

char *param_variable(const char *name, bool in_capitals)
{
    struct buffer variable = {0};
    buffer_add_text(&variable, PARAM_VARIABLE_PREFIX);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_small = *at >= 'a' && *at <= 'z';
        if (*at >= 0x80) /* shells take only ASCII in a variable's name */
            buffer_printf(&variable, "%02X", *at);
        else if (in_capitals && is_small)
            buffer_add(&variable, &(char){(char)(*at - 'a' + 'A')}, 1);
        else
            buffer_add(&variable, isalnum(*at) ? (const char *)at : "_", 1);
    }
    return buffer_take(&variable);
}
