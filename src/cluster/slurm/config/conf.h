/* The syntax that slurm.conf, gres.conf and cgroup.conf share: lines of KEY=VALUE pairs, with
 * comments, continuations and Include. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    LARGEST_CONF_BYTES = 32 << 20,
    DEEPEST_INCLUDE = 8,
    MOST_INCLUDES = 4096
};

struct conf_line {
    char *place; /* "/etc/slurm/gres.conf:3" */
    struct strings keys, values;
};

struct conf {
    LIST(struct conf_line);
    struct strings files_with_bom; /* files that start with a byte order mark */
    size_t files;
};

/* Reads a file's lines without comments. A continued line is joined to its first piece, and line N
 * is always item N - 1. Adds `path` to `files_with_bom` if it has a byte order mark. A missing file
 * is an error with number ENOENT. */
bool conf_read_lines(const char *path, struct strings *lines, struct strings *files_with_bom,
                     struct error *err);

/* Parses the file, and those that it includes, into a zeroed `conf`. */
bool conf_read(struct conf *conf, const char *path, struct error *err);
void conf_free(struct conf *conf);

/* These return the last value of `key`, ignoring case, or NULL. */
const char *conf_line_value(const struct conf_line *line, const char *key);
const char *conf_value(const struct conf *conf, const char *key);
bool conf_line_starts(const struct conf_line *line, const char *key);
/* Whether a setting's list contains `word`. "task/cgroup" contains "cgroup". */
bool conf_lists(const struct conf *conf, const char *key, const char *word);
