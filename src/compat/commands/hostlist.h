/* Slurm's short way to write host names: "node[01-03,7],login". */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    MOST_HOSTS = 65536
};

/* Adds the pieces between commas and white space, but for those inside brackets. */
void split_outside_brackets(struct strings *pieces, const char *list);
bool hostlist_expand(const char *list, struct strings *hosts, struct error *err);
/* Folds neighbours that differ only in their last number. Keeps the order. */
char *hostlist_fold(const struct strings *hosts);
