#include "core/sweep/grid.h"

#include <ctype.h>
#include <inttypes.h>

#define DIGITS "0123456789"

enum {
    LONGEST_NAME_BYTES = 100,
    MOST_RANGE_DIGITS = 18
};

void axis_free(struct axis *axis)
{
    strings_free(&axis->names);
    strings_free(&axis->cells);
    free(axis->list);
    *axis = (struct axis){0};
}

void param_grid_free(struct param_grid *grid)
{
    FOR_EACH(axis, grid)
        axis_free(axis);
    free(grid->items);
    strings_free(&grid->names);
    strings_free(&grid->varying);
}

struct range {
    int64_t first, last, step;
    int width; /* to which numbers are padded with zeros */
};

/* Reads "0-9", "00-15" or "0-100:10", if that is the whole of the item that begins at `item`. */
static bool read_range(const char *item, struct range *range)
{
    int64_t *numbers[] = {&range->first, &range->last, &range->step};
    *range = (struct range){.step = 1, .width = *item == '0' ? (int)strspn(item, DIGITS) : 0};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        size_t digits = strspn(item, DIGITS);
        if (!digits || digits > MOST_RANGE_DIGITS)
            return false;
        *numbers[i] = strtoll(item, NULL, 10);
        item += digits;
        if (!*item || *item == ',')
            return i > 0;
        if (*item++ != "-:"[i])
            return false;
    }
    return false;
}

/* Adds the item that begins at `at` to `value`, without its escapes. Returns where it ends. */
static const char *read_item(const char *at, struct buffer *value)
{
    for (; *at && *at != ','; at++) {
        at += *at == '\\' && at[1] && strchr(",-", at[1]);
        buffer_add(value, at, 1);
    }
    return at;
}

/* Counts the values of a list, and adds them to `cells` unless that is NULL. */
static bool read_list(const char *at, struct strings *cells, int64_t *count, struct error *err)
{
    *count = 0;
    do {
        struct range range;
        AUTO(buffer) value = {0};
        bool is_range = read_range(at, &range);
        at = read_item(at, &value);
        if (is_range && (range.last < range.first || !range.step))
            return error_set(err,
                             "the range %s does not count up; if it is one value, put a backslash "
                             "before the dash",
                             value.data);
        int64_t values = is_range ? (range.last - range.first) / range.step + 1 : 1;
        if (__builtin_add_overflow(*count, values, count))
            *count = INT64_MAX;
        for (int64_t i = 0; cells && i < values; i++)
            strings_take(cells, is_range ? text_format("%0*" PRId64, range.width,
                                                       range.first + i * range.step)
                                         : buffer_take(&value));
    } while (*at++);
    return true;
}

bool param_grid_add_list(struct param_grid *grid, const char *text, struct error *err)
{
    if (!*param_value(text))
        return error_set(err, "'%s' has no values; write NAME=A,B,C or NAME=0-9", text);
    AUTO(axis) axis = {.list = text_copy(param_value(text))};
    strings_take(&axis.names, param_name(text));
    return read_list(axis.list, NULL, &axis.rows, err) && param_grid_add_axis(grid, &axis, err);
}

/* A name cannot be a number, or "{3}" in a regular expression would be replaced. */
static bool is_valid_name(const char *name)
{
    AUTO_FREE char *printable = text_printable(name);
    return (isalpha((unsigned char)*name) || *name == '_' || *name & 0x80) &&
           text_equal(printable, name) && !strpbrk(name, "={}") &&
           strlen(name) <= LONGEST_NAME_BYTES;
}

static bool add_name(struct param_grid *grid, const char *name, struct error *err)
{
    if (!is_valid_name(name))
        return error_set(err,
                         "'%.*s' cannot be a parameter's name, which begins with a letter, has no "
                         "'=' or braces, and is at most %d bytes long",
                         LONGEST_NAME_BYTES, name, LONGEST_NAME_BYTES);
    if (grid->names.count == MOST_PARAMS)
        return error_set(err, "a job has at most %d parameters", MOST_PARAMS);
    AUTO_FREE char *variable = param_variable(name, true);
    FOR_EACH(other, &grid->names) {
        AUTO_FREE char *others = param_variable(*other, true);
        if (text_equal(*other, name))
            return error_set(err, "there are two parameters named '%s'", name);
        if (text_equal(others, variable))
            return error_set(err, "the parameters '%s' and '%s' would both be $%s; rename one",
                             *other, name, variable);
    }
    strings_add(&grid->names, name);
    return true;
}

bool param_grid_add_axis(struct param_grid *grid, struct axis *axis, struct error *err)
{
    FOR_EACH(name, &axis->names)
        if (!add_name(grid, *name, err))
            return false;
    *LIST_ADD(grid) = *axis;
    *axis = (struct axis){0};
    return true;
}

double param_grid_size(const struct param_grid *grid)
{
    double size = 1;
    FOR_EACH(axis, grid)
        size *= (double)axis->rows;
    return size;
}

static bool column_varies(const struct axis *axis, size_t column)
{
    for (size_t i = column; i < axis->cells.count; i += axis->names.count)
        if (!text_equal(axis->cells.items[i], axis->cells.items[column]))
            return true;
    return false;
}

void param_grid_expand(struct param_grid *grid)
{
    AUTO(error) impossible = {0};
    FOR_EACH(axis, grid) {
        if (axis->list)
            read_list(axis->list, &axis->cells, &axis->rows, &impossible);
        for (size_t column = 0; column < axis->names.count; column++)
            if (column_varies(axis, column))
                strings_add(&grid->varying, axis->names.items[column]);
    }
}

void param_grid_point(const struct param_grid *grid, int64_t index, struct job_values *values)
{
    /* Where nothing varies, the submit may be one of a loop, and any value may set it apart. */
    bool shows_all = !grid->varying.count && !values->differences.count;
    int64_t stride = (int64_t)param_grid_size(grid);
    FOR_EACH(axis, grid) {
        stride /= axis->rows;
        char **cell = axis->cells.items + (size_t)(index / stride % axis->rows) * axis->names.count;
        FOR_EACH(name, &axis->names) {
            const char *value = *cell++;
            strings_take(&values->params, text_format("%s=%s", *name, value));
            if (!shows_all && !strings_contain(&grid->varying, *name))
                continue;
            AUTO_FREE char *word = text_shell_word(value);
            AUTO_FREE char *difference = text_format("%s=%s", *name, word);
            job_values_add_difference(values, difference);
        }
    }
}
