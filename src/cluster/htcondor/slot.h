/* Reads what HTCondor gave a job from its slot's ad. The job's own request is not used, since it
 * may be an expression, and the drop-in file makes the two agree. */
#pragma once

#include "cluster/htcondor/classad.h"

/* What the drop-in file adds to every slot's ad. */
#define COUNTER_PREFIX "GpulotCounter"
#define MEMORY_PREFIX                                                          \
    "GpuMem" /* an expression; in a file from gpulot 0.1.0, the counter itself \
              */
#define CARDS_ATTRIBUTE "GpulotCards" /* the UUID for each counter */
#define DEVICE_DIR_ATTRIBUTE "GpulotDeviceDir"
#define REPORTS_ATTRIBUTE "GpulotReports"
#define SITE_WRAPPER_ATTRIBUTE "GpulotSiteWrapper"

struct slot_grant {
    struct strings uuids; /* none in a slot that has no GPU */
    int64_t gpu_mem_mib;  /* 0 for whole cards */
};

/* Fills in a zeroed `grant`. Fails if the ad is malformed or inconsistent. */
bool slot_grant_read(const struct classad *slot, struct slot_grant *grant, struct error *err);
void slot_grant_free(struct slot_grant *grant);
