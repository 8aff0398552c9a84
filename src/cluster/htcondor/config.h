/* The drop-in file for an execute machine.
 *
 * Each card is a machine resource GpuMemN, counted in MiB. A consumption policy takes a share from
 * one of them, or all of as many as the job asks for whole, so HTCondor's own books keep the two
 * apart. The policy lives on the machine: jobs are not rewritten and no other host changes. */
#pragma once

#include "core/plan/plan.h"
#include "nvidia/gpu.h"

struct site {
    const struct sample *sample;
    card_set cards;
    card_set whole_only; /* those among them that take no shares */
    const char *program, *wrapper;
    const char *site_wrapper; /* or NULL */
    const char *device_dir;
};

/* Fails on a path that HTCondor's configuration would not read as it is. */
bool config_write(const struct site *site, struct buffer *out, struct error *err);
