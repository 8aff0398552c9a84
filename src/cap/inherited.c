#include "cap/inherited.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cap/count.h"
#include "cap/environment.h"
#include "cap/visible.h"

static struct inherited values;
static bool remembered, bypassed;

static char copies[2 * PATH_MAX];
static size_t copies_used;

/* A value that is too long to copy is left where the program could write over it. */
static const char *copy_of(const char *name)
{
    const char *value = getenv(name);
    size_t size = value ? strlen(value) + 1 : 0;
    if (!size || size > sizeof copies - copies_used)
        return value;
    copies_used += size;
    return memcpy(copies + copies_used - size, value, size);
}

/* Other libraries' constructors can run before this one, and call a hook. */
static __attribute__((constructor)) void remember(void)
{
    if (remembered)
        return;
    const char *lots = copy_of(COUNT_VARIABLE);
    values.lots = lots && *lots ? lots : NULL;
    values.record = copy_of(RECORD_VARIABLE);
    values.visible_devices = copy_of(VISIBLE_VARIABLE);
    remembered = true;
}

const struct inherited *inherited(void)
{
    remember();
    return &values;
}

bool is_job_process(void)
{
    return inherited()->lots && !bypassed;
}

void gpulot_cap_bypass(bool bypass)
{
    bypassed = bypass;
}
