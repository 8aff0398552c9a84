/* The file name of the preloaded library. */
#pragma once

#include "cap/environment.h"

#define GUARD_LIBRARY CAP_LIBRARY
