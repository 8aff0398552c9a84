/* Sorting jobs into groups of like ones. */
#pragma once

#include "ui/report/history.h"

/* In the order of their ids, and never empty. */
struct group {
    const struct past_job **items;
    size_t count;
};

struct groups {
    LIST(struct group);
    const struct past_job **members; /* of them all */
};

/* Writes what like jobs have in common. A job for which it writes nothing is in no group. */
typedef void group_key(const struct past_job *job, const void *context, struct buffer *key);

void groups_make(struct groups *groups, const struct history *history, group_key *key_of,
                 const void *context);
void groups_free(struct groups *groups);

static inline const struct past_job *group_last(const struct group *group)
{
    return group->items[group->count - 1];
}

/* The name that they share, or what their names begin with and a '*'. */
char *group_name(const struct group *group);
void group_ids(const struct group *group, struct id_ranges *ids);

/* Adds `text` with a '#' for each word that may differ between like jobs: one with a digit or a
 * slash in it, or anything in quotes. */
void add_shape(struct buffer *out, const char *text);
