#include "ui/report/group.h"

struct keyed {
    int64_t hash; /* in place of the key, which may be long */
    const struct past_job *job;
};

static int by_key(const void *a, const void *b)
{
    const struct keyed *x = a, *y = b;
    return x->hash != y->hash ? three_way(x->hash, y->hash) : three_way(x->job->id, y->job->id);
}

void groups_make(struct groups *groups, const struct history *history, group_key *key_of,
                 const void *context)
{
    AUTO_FREE struct keyed *keyed = allocate(history->count + 1, sizeof *keyed);
    AUTO(buffer) key = {0};
    size_t count = 0;
    FOR_EACH(job, history) {
        key.size = 0;
        key_of(job, context, &key);
        if (key.size)
            keyed[count++] = (struct keyed){(int64_t)text_hash(key.data, key.size), job};
    }
    qsort(keyed, count, sizeof *keyed, by_key);
    *groups = (struct groups){.members = allocate(count + 1, sizeof(struct past_job *))};
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && keyed[end].hash == keyed[first].hash; end++)
            groups->members[end] = keyed[end].job;
        *LIST_ADD(groups) = (struct group){groups->members + first, end - first};
    }
}

void groups_free(struct groups *groups)
{
    free(groups->items);
    free(groups->members);
}

char *group_name(const struct group *group)
{
    const char *first = group->items[0]->name;
    size_t shared = strlen(first) + 1;
    FOR_EACH(job, group) {
        size_t same = 0;
        while (same < shared && (*job)->name[same] == first[same])
            same++;
        shared = same;
    }
    if (shared > strlen(first))
        return text_copy(first);
    while (shared && (first[shared] & 0xc0) == 0x80) /* not in the middle of a character */
        shared--;
    return shared ? text_format("%.*s*", (int)shared, first) : text_format("%s, ...", first);
}

void group_ids(const struct group *group, struct id_ranges *ids)
{
    FOR_EACH(job, group)
        id_ranges_add(ids, (*job)->id, (*job)->id);
}

void add_message_pattern(struct buffer *out, const char *text)
{
    for (const char *at = or_empty(text); *(at += strspn(at, " "));) {
        const char *close = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
        size_t length = close ? (size_t)(close - at) : 0;
        length += strcspn(at + length, " ");
        if (close || strcspn(at, "0123456789/") < length)
            buffer_add_text(out, "#");
        else
            buffer_add(out, at, length);
        buffer_add_text(out, " ");
        at += length;
    }
}
