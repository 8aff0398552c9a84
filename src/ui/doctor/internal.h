/* The doctor's checks. */
#pragma once

#include "ui/doctor/checkup.h"

/* In the order in which they run. */
void check_settings(struct checkup *checkup);  /* host.c */
void check_driver(struct checkup *checkup);    /* driver.c */
void check_cards(struct checkup *checkup);     /* cards.c */
void check_scheduler(struct checkup *checkup); /* scheduler.c */
void check_ledger(struct checkup *checkup);    /* nodes.c */
void check_fences(struct checkup *checkup);    /* nodes.c */
void check_jobs(struct checkup *checkup);      /* jobs.c */
void check_logout(struct checkup *checkup);    /* host.c */
void check_state(struct checkup *checkup);     /* host.c */
