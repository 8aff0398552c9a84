/* The size and the free memory of a card, as a program inside a lot is told them. CUDA's calls and
 * NVML's both answer from here. Call these without the mutex. */
#pragma once

#include "cap/account.h"

/* Lowers `*bytes` to the lot. An automatic lot counts as all that it can grow to, since frameworks
 * never ask for more than they were once told there was. A whole card changes nothing. */
void shown_lower_total(const struct share *share, size_t *bytes);
/* Lowers `*bytes` to the room that is left in the lot. May wait briefly for a measurement. */
void shown_lower_free(const struct share *share, size_t *bytes);
