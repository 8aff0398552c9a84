/* Clocks, sleeping and random numbers. */
#pragma once

#include <stdint.h>

/* Time since boot. It is the same for every process, and setting the date does not change it. */
int64_t monotonic_ms(void);
int64_t monotonic_us(void);
/* Since 1970. */
int64_t wall_ms(void);
void pause_us(int64_t microseconds);
/* Random enough to identify a job or a request, but not for secrets. */
uint64_t random_bits(void);
