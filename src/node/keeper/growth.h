/* An automatic lot while its job runs: it grows through the ledger, waits when the card is full,
 * and gives way when all there wait. Keepers settle this among themselves, with no daemon. */
#pragma once

#include "node/keeper/running_job.h"

/* None of these does anything for a lot that is not automatic. */
void growth_open(struct keeper *keeper);
/* Meets what the job needs, if it can. Returns whether the outcome's sizing has changed: with
 * `outgrown_mib` set, the job must be ended. */
bool growth_tick(struct keeper *keeper);
/* For a job that has taken so much behind the cap's back: whether another attempt could have it. */
bool growth_gives_way(struct keeper *keeper, int64_t needed_mib);
/* Fails the allocations that wait, so that a program that handles its signals gets to. */
void growth_interrupt(struct keeper *keeper);
/* How long the job has waited for room so far. */
int64_t growth_waited_ms(const struct keeper *keeper);
/* The job has stood still for so long, which is no waiting for room. */
void growth_skip(struct keeper *keeper, int64_t ms);
void growth_close(struct keeper *keeper);
