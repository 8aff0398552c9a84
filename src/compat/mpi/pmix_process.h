/* The child of srun in which libpmix runs. The library starts threads, changes the environment and
 * may crash, so it stays out of srun itself. */
#pragma once

#include <stdint.h>

/* Not "srun", because --signal warnings are sent to processes with that name. */
#define PMIX_PROCESS_NAME "srun pmix"

/* The child sends datagrams of text, whose first byte is one of these. */
enum pmix_report {
    PMIX_REPORT_FAILED = 'X',   /* then why it cannot serve */
    PMIX_REPORT_VARIABLE = 'V', /* then NAME=VALUE, for the next task */
    PMIX_REPORT_TASK = 'T',     /* that task has all its variables */
    PMIX_REPORT_INIT = 'I',
    PMIX_REPORT_FINALIZE = 'F',
    PMIX_REPORT_ABORT = 'A', /* then RANK STATUS */
};

struct pmix_step {
    const char *library;
    const char *directory; /* private, for the library's files */
    const char *name;      /* of the world */
    int64_t tasks;
};

/* Serves the step, and reports to `fd`, until srun shuts down its end. */
_Noreturn void pmix_process_run(const struct pmix_step *step, int fd);
