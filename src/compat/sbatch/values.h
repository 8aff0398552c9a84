/* The small languages inside sbatch's options. */
#pragma once

#include "core/job/spec.h"

/* "now+1hour", "16:00", "tomorrow", "2030-01-20T12:34:00" and the like, in local time. */
bool parse_begin(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err);
/* The same, but what is left unsaid is today or this year, and not the next. */
bool parse_past_time(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err);

/* Adds "afterok:7:8,singleton" or the like to spec->after. */
bool parse_dependencies(const char *text, struct job_spec *spec, struct error *err);

/* "USR1", "SIGUSR1", "usr1" or "10". 0 if it is no signal. */
int signal_number(const char *name);
/* "[B:]SIGNAL[@SECONDS]" */
bool parse_warning(const char *text, struct warning *warning, struct error *err);
