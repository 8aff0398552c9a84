#include "core/job/array.h"

#include "base/text.h"

struct stride {
    int64_t first, last, step;
};

static bool parse_stride(char *text, struct stride *stride)
{
    const char *range = strsep(&text, ":");
    AUTO_FREE char *first = text_slice(range, strcspn(range, "-"));
    const char *dash = strchr(range, '-');
    stride->step = 1;
    return text_to_integer(first, 0, INT64_MAX, &stride->first) &&
           text_to_integer(dash ? dash + 1 : first, stride->first, INT64_MAX, &stride->last) &&
           (!text || (dash && text_to_integer(text, 1, INT32_MAX, &stride->step)));
}

static void sort_without_repeats(struct array *array)
{
    qsort(array->items, array->count, sizeof *array->items, compare_int64);
    size_t kept = 0;
    FOR_EACH(index, array)
        if (kept == 0 || *index != array->items[kept - 1])
            array->items[kept++] = *index;
    array->count = kept;
}

bool array_parse(const char *text, struct array *array, struct error *err)
{
    AUTO_FREE char *copy = text_trimmed(text);
    char *limit = copy;
    AUTO(strings) pieces = {0};
    strings_split(&pieces, strsep(&limit, "%"), ",[]");
    bool valid = pieces.count && (!limit || text_to_integer(limit, 0, INT32_MAX, &array->at_once));
    for (size_t i = 0; valid && i < pieces.count; i++) {
        struct stride stride;
        valid = parse_stride(pieces.items[i], &stride);
        if (!valid)
            break;
        if (stride.last > LARGEST_ARRAY_INDEX)
            return error_set(err, "the array '%s' exceeds the largest index, %d", text,
                             LARGEST_ARRAY_INDEX);
        if ((int64_t)array->count + (stride.last - stride.first) / stride.step >= MOST_ARRAY_TASKS)
            return error_set(err, "the array '%s' exceeds the limit of %d tasks", text,
                             MOST_ARRAY_TASKS);
        for (int64_t index = stride.first; index <= stride.last; index += stride.step)
            *LIST_ADD(array) = index;
        array->step = pieces.count == 1 ? stride.step : 1;
    }
    if (!valid)
        return error_set(err, "'%s' is not an array; write it like 0-99, 1,3,5 or 0-99:2%%10",
                         text);
    sort_without_repeats(array);
    return true;
}

struct array_shape array_shape_of(const struct array *array)
{
    return array->count ? (struct array_shape){(int64_t)array->count, array->items[0],
                                               array->items[array->count - 1], array->step}
                        : (struct array_shape){0};
}

void array_free(struct array *array)
{
    free(array->items);
    *array = (struct array){0};
}
