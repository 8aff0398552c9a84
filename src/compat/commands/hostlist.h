/* Slurm's short way to write host names: "node[01-03,7],login". */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    MOST_HOSTS = 65536
};

/* Splits `list` at commas and white space, except inside brackets, and appends the pieces. */
void split_outside_brackets(struct strings *pieces, const char *list);
bool hostlist_expand(const char *list, struct strings *hosts, struct error *err);
/* Returns the list in short form, allocated. Only adjacent names that differ in their last number
 * are merged, so the order is kept. */
char *hostlist_fold(const struct strings *hosts);
/* Whether `hosts` has the short name `host`, or "localhost". */
bool hostlist_names_host(const struct strings *hosts, const char *host);
