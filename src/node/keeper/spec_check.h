/* Finds options of a job that no keeper could honour. */
#pragma once

#include "core/job/spec.h"

/* Fails if the options contradict each other or have no meaning. The request must be complete. */
bool job_spec_check_options(const struct job_spec *spec, struct error *err);
