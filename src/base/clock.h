/* Clocks, pauses and chance. */
#pragma once

#include <stdint.h>

/* Since boot: the same for every process, and unmoved when the date is set. */
int64_t monotonic_ms(void);
int64_t monotonic_us(void);
/* Since 1970. */
int64_t wall_ms(void);
void pause_us(int64_t microseconds);
/* Unique enough to name a job or a request; not a secret. */
uint64_t random_bits(void);
