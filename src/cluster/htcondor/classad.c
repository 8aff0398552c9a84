#include "cluster/htcondor/classad.h"

#include <ctype.h>
#include <strings.h>

#include "base/file.h"

static bool parse_line(const char *line, struct classad *ad)
{
    size_t length = 0;
    while (isalnum((unsigned char)line[length]) || line[length] == '_')
        length++;
    const char *equals = line + length + strspn(line + length, " \t");
    if (!length || *equals != '=' || !equals[1])
        return false;
    *LIST_ADD(ad) = (struct attribute){text_slice(line, length), text_trimmed(equals + 1)};
    return true;
}

bool classad_parse(const char *bytes, size_t size, struct classad *ad, struct error *err)
{
    if (size && memchr(bytes, '\0', size))
        return error_set(err, "it has NUL bytes, so it is not a ClassAd in UTF-8");
    AUTO(buffer) text = {0};
    buffer_add(&text, or_empty(bytes), size);
    normalize_line_ends(&text);
    bool clean = true;
    char *rest = text.data;
    for (size_t number = 1; rest; number++) {
        AUTO_FREE char *line = text_trimmed(strsep(&rest, "\n"));
        if (*line && *line != '#' && !parse_line(line, ad) && clean)
            clean = error_set(err, "line %zu is not of the form Name = value", number);
    }
    return clean;
}

bool classad_read(const char *path, struct classad *ad, struct error *err)
{
    AUTO(buffer) bytes = {0};
    return file_read(path, LARGEST_AD_BYTES, &bytes, err) &&
           (classad_parse(bytes.data, bytes.size, ad, err) || error_context(err, "%s", path));
}

void classad_free(struct classad *ad)
{
    FOR_EACH(attribute, ad) {
        free(attribute->name);
        free(attribute->value);
    }
    free(ad->items);
    *ad = (struct classad){0};
}

const char *classad_value(const struct classad *ad, const char *name)
{
    for (size_t i = ad->count; i-- > 0;)
        if (strcasecmp(ad->items[i].name, name) == 0)
            return strcasecmp(ad->items[i].value, "undefined") == 0 ? NULL : ad->items[i].value;
    return NULL;
}

bool classad_count(const struct classad *ad, const char *name, int64_t *count, struct error *err)
{
    const char *value = classad_value(ad, name);
    if (!value)
        return error_set(err, "there is no %s", name);
    char *end;
    double number = strtod(value, &end);
    if (*end || value[strspn(value, "0123456789.eE+-")] || number < 0 || number > INT32_MAX ||
        number != (double)(int64_t)number)
        return error_set(err, "%s is %.40s, and not a whole number from 0 to %d", name, value,
                         INT32_MAX);
    *count = (int64_t)number;
    return true;
}

char *classad_string(const struct classad *ad, const char *name)
{
    const char *value = classad_value(ad, name);
    size_t length = strlen(or_empty(value));
    if (length < 2 || value[0] != '"' || value[length - 1] != '"')
        return NULL;
    AUTO(buffer) text = {0};
    for (size_t i = 1; i < length - 1; i++) {
        if (value[i] == '"')
            return NULL;
        i += value[i] == '\\' && value[i + 1] == '"' && i + 2 < length;
        buffer_add(&text, &value[i], 1);
    }
    return buffer_take(&text);
}

bool classad_is_true(const struct classad *ad, const char *name)
{
    return strcasecmp(or_empty(classad_value(ad, name)), "true") == 0;
}

char *classad_quote(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    struct buffer out = {0};
    buffer_add_text(&out, "\"");
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            buffer_add_text(&out, "\\\"");
        else if (*at == '\\' && !at[1]) /* it would escape the closing quote */
            buffer_add_text(&out, "\\x5c");
        else
            buffer_add(&out, at, 1);
    }
    buffer_add_text(&out, "\"");
    return buffer_take(&out);
}

void classad_add_string(struct buffer *out, const char *name, const char *text)
{
    AUTO_FREE char *quoted = classad_quote(text);
    buffer_printf(out, "%s = %s\n", name, quoted);
}
