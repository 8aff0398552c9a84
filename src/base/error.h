/* Errors gather context on their way up and are printed once, at the top. */
#pragma once

#include "base/memory.h"

struct error {
    char *message;
    int number; /* the errno behind it, or 0 */
};

/* Each returns false, so that `return error_set(err, ...)` reports and fails in one step. */
bool error_set(struct error *err, const char *pattern, ...) PRINTF(2, 3);
/* Like error_set(), and appends ": " and the text of errno. */
bool error_system(struct error *err, const char *pattern, ...) PRINTF(2, 3);
/* Puts "CONTEXT: " before the message. */
bool error_context(struct error *err, const char *pattern, ...) PRINTF(2, 3);

void error_free(struct error *err);

/* Flushes standard output and returns `status`. If the output was lost, a successful status becomes
 * EXIT_FAILURE, with `err` set. */
int status_after_flush(int status, struct error *err);

/* Whether this errno is a "shortage": descriptors or memory have run out. A file or process that
 * could not be read for that reason may still exist. */
bool is_shortage(int number);

/* Prints "gpulot: MESSAGE" on standard error, with control characters escaped. */
void say(const char *pattern, ...) PRINTF(1, 2);
