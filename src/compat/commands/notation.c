#include "compat/commands/notation.h"

#include <inttypes.h>
#include <time.h>

char *number_text(int64_t number)
{
    return text_format("%" PRId64, number);
}

char *size_text(int64_t kib, char unit)
{
    if (!kib)
        return text_copy("0");
    if (!unit)
        unit = kib % (1 << 20) == 0 ? 'G' : 'M';
    int64_t divisor = 1;
    for (const char *at = "KMGTP"; *at != unit && at[1]; at++)
        divisor *= 1024;
    return text_format("%.*f%c", kib % divisor ? 2 : 0, (double)kib / (double)divisor, unit);
}

char *duration_text(int64_t total, bool terse)
{
    int hours = (int)(total / 3600 % 24), minutes = (int)(total / 60 % 60);
    int seconds = (int)(total % 60);
    if (total >= 86400)
        return text_format("%" PRId64 "-%02d:%02d:%02d", total / 86400, hours, minutes, seconds);
    if (terse && !hours)
        return text_format("%d:%02d", minutes, seconds);
    return text_format("%0*d:%02d:%02d", terse ? 1 : 2, hours, minutes, seconds);
}

char *cpu_time_text(int64_t ms)
{
    if (!ms || ms >= INT64_C(3600) * 1000)
        return duration_text(ms / 1000, false);
    return text_format("%02d:%02d.%03d", (int)ms / 60000, (int)ms / 1000 % 60, (int)ms % 1000);
}

char *moment_text(int64_t ms, const char *otherwise)
{
    const char *format = getenv("SLURM_TIME_FORMAT");
    if (!format || !strchr(format, '%'))
        format = "%Y-%m-%dT%H:%M:%S";
    struct tm fields;
    char text[256];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* strftime() takes no further arguments */
    bool is_known = ms && localtime_r(&(time_t){ms / 1000}, &fields) &&
                    strftime(text, sizeof text, format, &fields);
#pragma GCC diagnostic pop
    return text_copy(is_known ? text : otherwise);
}
