#include "core/sweep/placeholder.h"

#include <ctype.h>

int placeholder_at(const char *text, const char *at, const struct strings *params)
{
    if (*at != '{' || (at > text && at[-1] == '$'))
        return -1;
    FOR_EACH(param, params) {
        size_t length = strcspn(*param, "=");
        if (strncmp(at + 1, *param, length) == 0 && at[length + 1] == '}')
            return (int)(param - params->items);
    }
    return -1;
}

size_t placeholder_length(const char *param)
{
    return strcspn(param, "=") + 2;
}

bool value_is_plain(const char *value)
{
    for (const char *at = value; *at; at++)
        if (!isalnum((unsigned char)*at) && !(*at & 0x80) && !strchr("_.,:/+-=@%", *at))
            return false;
    return *value;
}
