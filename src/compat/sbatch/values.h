/* Parsers for the values of sbatch's options. */
#pragma once

#include "core/job/spec.h"

/* Parses "now+1hour", "16:00", "tomorrow", "2030-01-20T12:34:00" and so on, in local time, into
 * seconds since 1970. If the day or year is omitted, it picks the next such time. */
bool parse_begin(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err);
/* Like parse_begin(), but an omitted day or year means the current one. */
bool parse_past_time(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err);
/* Like parse_begin(), but it also takes "+" and a duration, and works in milliseconds. */
bool parse_time_or_delay(const char *text, int64_t now_ms, int64_t *ms, struct error *err);
/* Parses gpulot's own --begin in that way, into milliseconds since 1970.
 * If `now_ms` is 0 it reads the clock. */
bool parse_begin_option(const char *text, int64_t now_ms, int64_t *begin_ms, struct error *err);

/* Adds "afterok:7:8,singleton" or the like to spec->after. */
bool parse_dependencies(const char *text, struct job_spec *spec, struct error *err);

/* One dependency as --dependency would give it. The caller frees it. */
char *describe_dependency(const struct dependency *dependency);

/* The number for "USR1", "SIGUSR1", "usr1" or "10", or 0 if `name` is not a signal. */
int signal_number(const char *name);
/* Parses the value of --signal: "[B:]SIGNAL[@SECONDS]". */
bool parse_warning(const char *text, struct warning *warning, struct error *err);
