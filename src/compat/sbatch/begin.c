/* The times that --begin takes: a date, a time of day, both, or a distance from now. */

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "compat/sbatch/values.h"
#include "core/job/units.h"

struct moment {
    struct tm fields;
    bool has_year, has_day, has_hour;
};

static bool take_text(const char **at, const char *text)
{
    size_t length = strlen(text);
    if (strncasecmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

/* Consumes up to `most` digits. Fails, consuming nothing, if there are fewer than `least`. */
static bool take_digits(const char **at, int least, int most, int *number)
{
    int count = 0, value = 0;
    for (; count < most && isdigit((unsigned char)(*at)[count]); count++)
        value = value * 10 + ((*at)[count] - '0');
    if (count < least)
        return false;
    *at += count;
    *number = value;
    return true;
}

/* Parses what follows "now", such as "+2hours". */
static bool read_offset(const char *at, int64_t *seconds)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}, {"week", 604800}};
    at += strspn(at, " ");
    *seconds = 0;
    if (!*at)
        return true;
    int count, sign = *at == '-' ? -1 : 1;
    if (!take_text(&at, "+") && !take_text(&at, "-"))
        return false;
    at += strspn(at, " ");
    if (!take_digits(&at, 1, 9, &count))
        return false;
    at += strspn(at, " ");
    *seconds = (int64_t)sign * count;
    for (size_t i = 0; i < COUNT(units); i++) {
        if (take_text(&at, units[i].name)) {
            *seconds *= units[i].seconds;
            take_text(&at, "s");
            break;
        }
    }
    return !*at && *seconds <= LONGEST_SECONDS;
}

static bool take_clock_time(const char **at, struct moment *moment)
{
    struct tm *tm = &moment->fields;
    if (!take_digits(at, 1, 2, &tm->tm_hour) || !take_text(at, ":") ||
        !take_digits(at, 2, 2, &tm->tm_min) ||
        (take_text(at, ":") && !take_digits(at, 2, 2, &tm->tm_sec)))
        return false;
    *at += strspn(*at, " ");
    bool afternoon = take_text(at, "pm");
    if (afternoon || take_text(at, "am")) {
        if (tm->tm_hour > 12)
            return false;
        tm->tm_hour = tm->tm_hour % 12 + (afternoon ? 12 : 0);
    }
    moment->has_hour = true;
    return tm->tm_hour < 24 && tm->tm_min < 60 && tm->tm_sec < 60;
}

/* YYYY-MM-DD, or MMDD[YY] with '/' or '.' allowed between the parts. */
static bool take_date(const char **at, struct moment *moment)
{
    int year = 0, month, day;
    if (strspn(*at, "0123456789") == 4 && (*at)[4] == '-' && strlen(*at) > 7 && (*at)[7] == '-') {
        if (!take_digits(at, 4, 4, &year) || !take_text(at, "-") ||
            !take_digits(at, 2, 2, &month) || !take_text(at, "-") || !take_digits(at, 1, 2, &day))
            return false;
    } else {
        if (!take_digits(at, 1, 2, &month))
            return false;
        *at += **at == '/' || **at == '.';
        if (!take_digits(at, 1, 2, &day))
            return false;
        *at += **at == '/' || **at == '.';
        if (take_digits(at, 2, 2, &year))
            year += 2000;
    }
    moment->has_day = true;
    moment->has_year = year;
    if (year)
        moment->fields.tm_year = year - 1900;
    moment->fields.tm_mon = month - 1;
    moment->fields.tm_mday = day;
    return month >= 1 && month <= 12 && day >= 1 && day <= 31;
}

static bool take_part(const char **at, struct moment *moment)
{
    static const struct {
        const char *name;
        int hour;
    } hours[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (size_t i = 0; i < COUNT(hours); i++) {
        if (take_text(at, hours[i].name)) {
            moment->fields.tm_hour = hours[i].hour;
            return moment->has_hour = true;
        }
    }
    bool tomorrow = take_text(at, "tomorrow");
    if (tomorrow || take_text(at, "today")) {
        moment->fields.tm_mday += tomorrow;
        return moment->has_day = moment->has_year = true;
    }
    if (take_text(at, " ") || take_text(at, "-") || take_text(at, "T"))
        return true;
    size_t digits = strspn(*at, "0123456789");
    return (*at)[digits] == ':' ? take_clock_time(at, moment) : take_date(at, moment);
}

static int64_t seconds_of(struct tm fields)
{
    fields.tm_isdst = -1;
    return mktime(&fields);
}

static bool read_moment(const char *at, int64_t now_seconds, bool ahead, int64_t *seconds)
{
    struct moment moment = {0};
    localtime_r(&(time_t){now_seconds}, &moment.fields);
    moment.fields.tm_hour = moment.fields.tm_min = moment.fields.tm_sec = 0;
    while (*at)
        if (!take_part(&at, &moment))
            return false;
    /* If the time has passed and no day (or no year) was given, use the next one. */
    if (ahead && seconds_of(moment.fields) - moment.fields.tm_sec <= now_seconds) {
        moment.fields.tm_mday += !moment.has_day;
        moment.fields.tm_year += moment.has_day && !moment.has_year;
    }
    *seconds = seconds_of(moment.fields);
    return moment.has_day || moment.has_hour;
}

static bool parse_time(const char *text, int64_t now_seconds, bool ahead, int64_t *seconds,
                       struct error *err)
{
    const char *at = text;
    bool valid;
    if (take_text(&at, "now")) {
        valid = read_offset(at, seconds);
        *seconds += now_seconds;
    } else if (take_text(&at, "uts")) {
        valid = text_to_integer(at, 1000000, now_seconds + LONGEST_SECONDS, seconds);
    } else {
        valid = read_moment(at, now_seconds, ahead, seconds);
    }
    return valid || error_set(err,
                              "'%s' is not a time; write it like now+2hours, 16:00, "
                              "tomorrow or 2030-01-20T12:00",
                              text);
}

bool parse_begin(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err)
{
    return parse_time(text, now_seconds, true, seconds, err);
}

bool parse_past_time(const char *text, int64_t now_seconds, int64_t *seconds, struct error *err)
{
    return parse_time(text, now_seconds, false, seconds, err);
}

bool parse_time_or_delay(const char *text, int64_t now_ms, int64_t *ms, struct error *err)
{
    int64_t seconds = 0;
    bool is_delay = *text == '+';
    if (!(is_delay ? parse_duration(text + 1, &seconds, err)
                   : parse_begin(text, now_ms / 1000, &seconds, err)))
        return false;
    *ms = larger(seconds, 0) * 1000 + (is_delay ? now_ms : 0);
    return true;
}

bool parse_begin_option(const char *text, int64_t now_ms, int64_t *begin_ms, struct error *err)
{
    return parse_time_or_delay(text, now_ms ? now_ms : wall_ms(), begin_ms, err) ||
           error_context(err, "--begin");
}
