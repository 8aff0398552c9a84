/* Groups the jobs of a history by a key. */
#pragma once

#include "ui/report/history.h"

/* Jobs in id order; never empty. */
struct group {
    const struct past_job **items;
    size_t count;
};

struct groups {
    LIST(struct group);
    const struct past_job **members; /* the storage that every group's `items` points into */
};

/* Appends a job's key to `key`. Jobs with equal keys form a group; an empty key leaves the job
 * out. */
typedef void group_key(const struct past_job *job, const void *context, struct buffer *key);

void groups_make(struct groups *groups, const struct history *history, group_key *key_of,
                 const void *context);
void groups_free(struct groups *groups);

static inline const struct past_job *group_last(const struct group *group)
{
    return group->items[group->count - 1];
}

/* Returns, allocated, the jobs' common name, or their common prefix followed by '*'. */
char *group_name(const struct group *group);
void group_ids(const struct group *group, struct id_ranges *ids);

/* Appends `text` with '#' in place of each word that may differ between similar jobs: words with a
 * digit or a slash, and anything in quotes. */
void add_message_pattern(struct buffer *out, const char *text);
