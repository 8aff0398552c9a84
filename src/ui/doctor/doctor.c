#include "ui/doctor/doctor.h"

#include "ui/doctor/internal.h"

void checkup_run(struct checkup *checkup)
{
    check_settings(checkup);
    check_driver(checkup);
    check_cards(checkup);
    check_scheduler(checkup);
    check_ledger(checkup);
    check_fences(checkup);
    check_jobs(checkup);
    check_logout(checkup);
    check_state(checkup);
}
