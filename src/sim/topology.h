/* How a simulated machine is wired, from words such as "nvlink=2" in its list of cards. */
#pragma once

#include "base/error.h"
#include "sim/hardware.h"

bool wiring_parse(const char *word, struct wiring *wiring, struct error *err);
