#include "compat/commands/hostlist.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    LONGEST_HOST = 255,
    LONGEST_NUMBER = 18
};

static bool expand_name(const char *done, const char *rest, struct strings *hosts);

static bool read_number(const char *text, int64_t least, int64_t *number)
{
    return isdigit((unsigned char)*text) && text_to_integer(text, least, INT64_MAX - 1, number);
}

/* `range` is "7" or "01-03". */
static bool expand_range(const char *done, char *range, const char *rest, struct strings *hosts)
{
    const char *from = strsep(&range, "-");
    int64_t first, last;
    if (!read_number(from, 0, &first) || !read_number(range ? range : from, first, &last))
        return false;
    for (int64_t number = first; number <= last; number++) {
        AUTO_FREE char *longer = text_format("%s%0*" PRId64, done, (int)strlen(from), number);
        if (!expand_name(longer, rest, hosts))
            return false;
    }
    return true;
}

static bool expand_name(const char *done, const char *rest, struct strings *hosts)
{
    size_t plain = strcspn(rest, "[]");
    AUTO_FREE char *start = text_format("%s%.*s", done, (int)plain, rest);
    if (strlen(start) > LONGEST_HOST || hosts->count == MOST_HOSTS || rest[plain] == ']')
        return false;
    if (!rest[plain]) {
        strings_add(hosts, start);
        return true;
    }
    const char *inside = rest + plain + 1, *end = strchr(inside, ']');
    if (!end)
        return false;
    AUTO_FREE char *ranges = text_slice(inside, (size_t)(end - inside));
    for (char *next = ranges; next;)
        if (!expand_range(start, strsep(&next, ","), end + 1, hosts))
            return false;
    return true;
}

void split_outside_brackets(struct strings *pieces, const char *list)
{
    static const char separators[] = ", \t\r\n";
    for (const char *at = list; *(at += strspn(at, separators));) {
        size_t length = 0;
        for (bool inside = false; at[length] && (inside || !strchr(separators, at[length]));
             length++)
            inside = at[length] == '[' || (inside && at[length] != ']');
        strings_take(pieces, text_slice(at, length));
        at += length;
    }
}

bool hostlist_expand(const char *list, struct strings *hosts, struct error *err)
{
    AUTO(strings) names = {0};
    split_outside_brackets(&names, list);
    FOR_EACH(name, &names)
        if (!expand_name("", *name, hosts))
            return error_set(err, "'%s' is not a list of up to %d hosts, such as node[01-04],login",
                             *name, MOST_HOSTS);
    return true;
}

/* The length of a name without its last number. */
static size_t stem_length(const char *host)
{
    size_t whole = strlen(host), length = whole;
    while (length && isdigit((unsigned char)host[length - 1]))
        length--;
    return whole - length > LONGEST_NUMBER ? whole : length;
}

static bool shares_stem(const char *a, const char *b, size_t stem)
{
    return a[stem] && b && stem_length(b) == stem && b[stem] && strncmp(a, b, stem) == 0;
}

/* Whether `number` is `first` + `steps`, with the same zero padding. */
static bool continues(const char *first, int64_t steps, const char *number)
{
    AUTO_FREE char *expected =
        text_format("%0*lld", (int)strlen(first), strtoll(first, NULL, 10) + steps);
    return text_equal(expected, number);
}

char *hostlist_fold(const struct strings *hosts)
{
    struct buffer list = {0};
    for (char **host = hosts->items; host && *host;) {
        size_t stem = stem_length(*host);
        char **end = host + 1;
        while (shares_stem(*host, *end, stem))
            end++;
        buffer_add_text(&list, list.size ? "," : "");
        if (end == host + 1) {
            buffer_add_text(&list, *host++);
            continue;
        }
        buffer_printf(&list, "%.*s[", (int)stem, *host);
        while (host < end) {
            char **first = host++;
            while (host < end && continues(*first + stem, host - first, *host + stem))
                host++;
            buffer_add_text(&list, *first + stem);
            if (host > first + 1)
                buffer_printf(&list, "-%s", host[-1] + stem);
            buffer_add_text(&list, host < end ? "," : "]");
        }
    }
    return buffer_take(&list);
}

bool hostlist_names_host(const struct strings *hosts, const char *host)
{
    return strings_contain(hosts, host) || strings_contain(hosts, "localhost");
}
