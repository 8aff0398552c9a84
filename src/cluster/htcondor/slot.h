/* What HTCondor gave a job, as its slot's ad tells. The slot decides and the job's request does
 * not, since that may be an expression, and the drop-in file has made the two agree. */
#pragma once

#include "cluster/htcondor/classad.h"

/* What the drop-in file adds to every slot's ad. */
#define COUNTER_PREFIX "GpuMem"
#define CARDS_ATTRIBUTE "GpulotCards" /* the UUID for each counter */
#define DEVICE_DIR_ATTRIBUTE "GpulotDeviceDir"
#define REPORTS_ATTRIBUTE "GpulotReports"
#define SITE_WRAPPER_ATTRIBUTE "GpulotSiteWrapper"

struct slot_grant {
    struct strings uuids; /* none for a job that asked for no GPU */
    int64_t gpu_mem_mib;  /* 0 for whole cards */
};

bool slot_grant_read(const struct classad *slot, struct slot_grant *grant, struct error *err);
void slot_grant_free(struct slot_grant *grant);
