#pragma once

#include "ui/doctor/checkup.h"

/* How gpulot uses the GPU with this index, in a word or two: "jobs", "drained", "display", ... */
const char *checkup_use_of(const struct checkup *checkup, size_t gpu);
