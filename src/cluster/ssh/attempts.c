#include "cluster/ssh/attempts.h"

#include "base/file.h"

enum {
    KEY_DIGITS = 16,
    MOST_NUMBER_DIGITS = 9
};

const struct field spread_claim_fields[] = {
    FIELD(1, spread_claim, host),
    FIELD(2, spread_claim, queue),
    FIELD(3, spread_claim, id),
    FIELD(4, spread_claim, submitted_ms),
    {0},
};

const struct field spread_result_fields[] = {
    FIELD(1, spread_result, state),
    FIELD(2, spread_result, exit_code),
    FIELD(3, spread_result, reason),
    FIELD(4, spread_result, log),
    {0},
};

void spread_claim_free(struct spread_claim *claim)
{
    pack_release(spread_claim_fields, claim);
}

void spread_result_free(struct spread_result *result)
{
    pack_release(spread_result_fields, result);
}

const char *attempt_name_parse(const char *text, struct attempt_entry *attempt)
{
    if (strspn(text, "0123456789abcdef") != KEY_DIGITS || text[KEY_DIGITS] != '.')
        return NULL;
    const char *number = text + KEY_DIGITS + 1;
    size_t digits = strspn(number, "0123456789");
    if (!digits || digits > MOST_NUMBER_DIGITS || *number == '0')
        return NULL;
    *attempt = (struct attempt_entry){(int64_t)strtoull(text, NULL, 16), strtoll(number, NULL, 10)};
    return number + digits;
}

char *attempt_name(const struct attempt_entry *attempt)
{
    return text_format(ATTEMPT_NAME_FORMAT, (uint64_t)attempt->key, attempt->number);
}

static char *attempts_directory(const char *run)
{
    AUTO_FREE char *parent = path_directory(run);
    return path_join(parent, ATTEMPTS_DIRECTORY);
}

char *attempt_path(const char *run, const struct attempt_entry *attempt, const char *suffix)
{
    AUTO_FREE char *directory = attempts_directory(run);
    AUTO_FREE char *name = attempt_name(attempt);
    return text_format("%s/%s%s", directory, name, suffix);
}

static int compare_attempts(const void *a, const void *b)
{
    const struct attempt_entry *first = a, *second = b;
    return first->key != second->key ? three_way(first->key, second->key)
                                     : three_way(first->number, second->number);
}

bool attempts_list(const char *run, struct attempt_entries *attempts, struct error *err)
{
    AUTO_FREE char *directory = attempts_directory(run);
    AUTO(strings) names = {0};
    AUTO(attempt_entries) files = {0};
    if (!list_directory(directory, &names))
        return error_system(err, "cannot read %s", directory);
    FOR_EACH(name, &names) {
        struct attempt_entry file;
        const char *suffix = attempt_name_parse(*name, &file);
        file.has_ended = text_equal(suffix, END_SUFFIX);
        file.is_assumed_ended = text_equal(suffix, ASSUMED_SUFFIX);
        if (file.has_ended || file.is_assumed_ended || text_equal(suffix, ""))
            *LIST_ADD(&files) = file;
    }
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, compare_attempts);
    FOR_EACH(file, &files) {
        if (file == files.items || compare_attempts(file, file - 1))
            *LIST_ADD(attempts) = *file;
        attempts->items[attempts->count - 1].has_ended |= file->has_ended;
        attempts->items[attempts->count - 1].is_assumed_ended |= file->is_assumed_ended;
    }
    return true;
}

const struct attempt_entry *attempts_latest(const struct attempt_entries *attempts, int64_t key)
{
    const struct attempt_entry *found =
        attempts->count
            ? bsearch(&key, attempts->items, attempts->count, sizeof *found, compare_int64)
            : NULL;
    while (found && found + 1 < attempts->items + attempts->count && found[1].key == key)
        found++;
    return found;
}

enum publish_result attempt_publish(const char *run, const struct attempt_entry *attempt,
                                    const char *suffix, const struct field *fields,
                                    const void *object, struct error *err)
{
    AUTO_FREE char *path = attempt_path(run, attempt, suffix);
    AUTO(buffer) bytes = {0};
    pack(fields, object, &bytes);
    return publish_once(path, &bytes, err);
}
