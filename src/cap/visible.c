/* A list is read first as the numbers that the job was given, and then as positions 0...n-1 among
 * its GPUs, which is what it means inside a kernel fence. Any other list selects all the job's
 * GPUs. */
#include "cap/visible.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"

static int place_of_uuid(const struct count *count, const char *entry, size_t length)
{
    int found = -1;
    for (size_t i = 0; i < count->gpu_count; i++) {
        const char *uuid = count->file->gpus[i].uuid;
        if (length >= sizeof count->file->gpus[i].uuid || strncasecmp(uuid, entry, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

/* -1 unless the entry is a number of at most six digits. */
static int number_of(const char *entry, size_t length)
{
    if (length == 0 || length > 6 || strspn(entry, "0123456789") < length)
        return -1;
    int number = 0;
    for (size_t i = 0; i < length; i++)
        number = number * 10 + entry[i] - '0';
    return number;
}

static bool is_uuid(const char *entry, size_t length)
{
    return length > strlen("GPU-") && entry[3] == '-';
}

static int place_of(const struct count *count, const char *entry, size_t length, bool as_places)
{
    if (is_uuid(entry, length))
        return place_of_uuid(count, entry, length);
    int number = number_of(entry, length);
    for (int place = 0; number >= 0 && place < (int)count->gpu_count; place++)
        if (number == (as_places ? place : count->file->gpus[place].index))
            return place;
    return -1;
}

static bool read_list(const struct count *count, const char *list, bool as_places,
                      struct visible *visible)
{
    uint64_t seen = 0;
    visible->count = 0;
    for (;;) {
        list += strspn(list, BLANKS);
        /* As for the driver, a negative number ends the list. */
        if (!*list || (list[0] == '-' && list[1] >= '1' && list[1] <= '9'))
            return true;
        size_t length = strcspn(list, "," BLANKS);
        int place = place_of(count, list, length, as_places);
        if (place < 0 || (seen >> place & 1))
            return false;
        seen |= UINT64_C(1) << place;
        visible->places[visible->count++] = place;
        list += length + strspn(list + length, BLANKS);
        list += *list == ',';
    }
}

struct visible visible_choose(const struct count *count, const char *value)
{
    struct visible visible = {0};
    if (value && ((!count->file->kernel_fenced && read_list(count, value, false, &visible)) ||
                  read_list(count, value, true, &visible)))
        return visible;
    visible.corrected = value != NULL;
    for (visible.count = 0; visible.count < (int)count->gpu_count; visible.count++)
        visible.places[visible.count] = visible.count;
    return visible;
}

void visible_write(const struct count *count, const struct visible *visible,
                   enum visible_spelling spelling, char list[VISIBLE_LIST_SIZE])
{
    bool fenced = count->file->kernel_fenced;
    size_t used = 0;
    list[0] = '\0';
    for (int i = 0; i < visible->count; i++) {
        const struct count_gpu *gpu = &count->file->gpus[visible->places[i]];
        const char *comma = i ? "," : "";
        size_t room = VISIBLE_LIST_SIZE - used;
        if (spelling == VISIBLE_BY_UUID || (!fenced && strncmp(gpu->uuid, "MIG-", 4) == 0))
            used += (size_t)snprintf(list + used, room, "%s%.63s", comma, gpu->uuid);
        else
            used += (size_t)snprintf(list + used, room, "%s%d", comma,
                                     fenced ? visible->places[i] : gpu->index);
    }
}

/* Whether `value` is those GPUs' UUIDs, whole or cut short, with single commas between them. */
static bool lists_uuids(const struct count *count, const struct visible *visible, const char *value)
{
    for (int i = 0; i < visible->count; i++) {
        size_t length = strcspn(value, ",");
        if (!is_uuid(value, length) ||
            strncmp(value, count->file->gpus[visible->places[i]].uuid, length) != 0)
            return false;
        value += length + (value[length] == ',' && i + 1 < visible->count);
    }
    return !*value;
}

bool visible_is_plain(const struct count *count, const char *value)
{
    if (!value)
        return count->file->kernel_fenced;
    struct visible visible = visible_choose(count, value);
    char numbers[VISIBLE_LIST_SIZE];
    visible_write(count, &visible, VISIBLE_BY_NUMBER, numbers);
    return !visible.corrected &&
           (!visible.count || strcmp(value, numbers) == 0 || lists_uuids(count, &visible, value));
}

/* The numbers that the value begins with; without the variable, a program takes every number. */
static int read_numbers(const char *value, unsigned numbers[COUNT_MOST_GPUS + 1])
{
    int listed = 0;
    for (; !value && listed <= COUNT_MOST_GPUS; listed++)
        numbers[listed] = (unsigned)listed;
    while (value && listed <= COUNT_MOST_GPUS) {
        value += strspn(value, BLANKS);
        int number = number_of(value, strspn(value, "0123456789"));
        if (number < 0)
            break;
        numbers[listed++] = (unsigned)number;
        value = strchr(value, ',');
        value = value ? value + 1 : "";
    }
    return listed;
}

struct renumbering visible_renumber(const struct count *count, const char *value,
                                    unsigned device_count)
{
    struct renumbering result = {.visible = visible_choose(count, value)};
    unsigned numbers[COUNT_MOST_GPUS + 1], least = 0, most = COUNT_MOST_GPUS;
    int listed = read_numbers(value, numbers);
    bool repeats = false;
    /* The count has to take in as many of the numbers as there are GPUs, and leave out the rest. */
    for (int i = 0; i < listed; i++) {
        if (i < result.visible.count) {
            result.numbers[i] = numbers[i];
            least = numbers[i] < least ? least : numbers[i] + 1;
        } else if (numbers[i] < most) {
            most = numbers[i];
        }
        for (int earlier = 0; earlier < i; earlier++)
            repeats |= numbers[earlier] == numbers[i];
    }
    /* With no number at all, it may be a UUID that NVML has, of a GPU that is not the job's. */
    result.is_possible = listed > 0 && listed >= result.visible.count && least <= most && !repeats;
    result.device_count = device_count < least ? least : device_count > most ? most : device_count;
    return result;
}
