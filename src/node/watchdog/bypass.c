#include "node/watchdog/bypass.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "cap/count.h"
#include "cap/inherited.h"

void watchdog_bypass_cap(bool bypass)
{
    void *function = getenv(COUNT_VARIABLE) ? dlsym(RTLD_DEFAULT, "gpulot_cap_bypass") : NULL;
    if (function)
        ((__typeof__(gpulot_cap_bypass) *)function)(bypass);
}
