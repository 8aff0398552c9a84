/* The file name of the preloaded library. */
#pragma once

#include "cap/environment.h"

#define WATCHDOG_LIBRARY CAP_LIBRARY
