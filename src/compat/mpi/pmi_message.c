#include "compat/mpi/pmi_message.h"

enum {
    LENGTH_BYTES = 6
};

static void drop_bytes(struct buffer *input, size_t count)
{
    input->size -= count;
    memmove(input->data, input->data + count, input->size + 1);
}

static enum pmi_read_result read_version_1(struct buffer *input, struct strings *fields)
{
    const char *end = memchr(input->data, '\n', input->size);
    if (!end)
        return input->size > LONGEST_PMI_MESSAGE_BYTES ? PMI_MESSAGE_INVALID
                                                       : PMI_MESSAGE_INCOMPLETE;
    AUTO_FREE char *line = text_slice(input->data, (size_t)(end - input->data));
    drop_bytes(input, (size_t)(end + 1 - input->data));
    /* A value is the last field, and may hold spaces. */
    char *value = strstr(line, " value=");
    if (value)
        *value = '\0';
    strings_split(fields, line, " ");
    if (value)
        strings_add(fields, value + 1);
    return PMI_MESSAGE_READ;
}

static enum pmi_read_result read_version_2(struct buffer *input, struct strings *fields)
{
    if (input->size < LENGTH_BYTES)
        return PMI_MESSAGE_INCOMPLETE;
    AUTO_FREE char *padded = text_slice(input->data, LENGTH_BYTES);
    AUTO_FREE char *digits = text_trimmed(padded);
    int64_t length;
    if (!text_to_integer(digits, 1, LONGEST_PMI_MESSAGE_BYTES, &length))
        return PMI_MESSAGE_INVALID;
    size_t end = LENGTH_BYTES + (size_t)length;
    if (input->size < end)
        return PMI_MESSAGE_INCOMPLETE;
    AUTO(buffer) field = {0};
    for (size_t i = LENGTH_BYTES; i < end; i++) {
        bool escaped = input->data[i] == ';' && i + 1 < end && input->data[i + 1] == ';';
        if (input->data[i] == ';' && !escaped)
            strings_take(fields, buffer_take(&field));
        else
            buffer_add(&field, &input->data[i], 1);
        i += escaped;
    }
    drop_bytes(input, end);
    return field.size ? PMI_MESSAGE_INVALID : PMI_MESSAGE_READ;
}

enum pmi_read_result pmi_message_read(int version, struct buffer *input, struct strings *fields)
{
    if (!input->size)
        return PMI_MESSAGE_INCOMPLETE;
    return version == 2 ? read_version_2(input, fields) : read_version_1(input, fields);
}

void pmi_message_write(int version, const struct strings *fields, struct buffer *output)
{
    if (version != 2) {
        AUTO_FREE char *line = strings_join(fields, " ");
        buffer_printf(output, "%s\n", line);
        return;
    }
    AUTO(buffer) body = {0};
    FOR_EACH(field, fields) {
        for (const char *at = *field; *at; at++)
            buffer_add(&body, *at == ';' ? ";;" : at, *at == ';' ? 2 : 1);
        buffer_add_text(&body, ";");
    }
    buffer_printf(output, "%-*zu%s", LENGTH_BYTES, body.size, or_empty(body.data));
}
