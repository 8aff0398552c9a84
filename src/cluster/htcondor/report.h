/* From a job's wrapper to the startd. The wrapper runs as the job's owner and the monitor as
 * HTCondor's user, so each wrapper keeps a locked file in a directory that all may write to.
 *
 * A report is about whichever process holds its lock, and reaches a slot only while that is the
 * slot's JobPid. So it cannot be charged to the next job of the slot, or to somebody else's. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* What the monitor adds to a slot's ad. */
#define PID_ATTRIBUTE "GpulotJobPid"
#define PEAK_ATTRIBUTE "GPUsMemoryUsage"
#define HOLD_CODE_ATTRIBUTE "GpulotHoldSubCode"
#define HOLD_REASON_ATTRIBUTE "GpulotHoldReason"

/* A held job's HoldReasonSubCode. */
enum hold_code {
    NO_HOLD = 0,
    HOLD_OVER_REQUEST = 201,
    HOLD_FAULT = 202,
};

/* Zeroed, it is closed, and writing to it does nothing. */
struct report {
    char *path, *slot;
    int fd;
};

/* Fails if no monitor is watching `directory`. */
bool report_open(struct report *report, const char *directory, const char *slot, struct error *err);
void report_write(const struct report *report, int64_t peak_mib, enum hold_code code,
                  const char *reason);
void report_free(struct report *report);

/* Makes the directory. While the descriptor is open, wrappers know that it is watched. */
int reports_watch(const char *directory, struct error *err);
/* Adds an ad in STARTD_CRON's format for each living wrapper, and removes what dead ones left. */
void reports_collect(const char *directory, struct strings *ads);
