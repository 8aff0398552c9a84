#include "sim/topology.h"

#include <strings.h>

#include "base/text.h"

bool wiring_parse(const char *word, struct wiring *wiring, struct error *err)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *before = text_slice(word, length);
    AUTO_FREE char *name = text_trimmed(before);
    AUTO_FREE char *number = text_trimmed(word[length] ? word + length + 1 : "");
    int *size = strcasecmp(name, "nvlink") == 0 ? &wiring->nvlink
                : strcasecmp(name, "pcie") == 0 ? &wiring->pcie
                : strcasecmp(name, "numa") == 0 ? &wiring->numa
                                                : NULL;
    int64_t cards;
    if (!size || !text_to_integer(number, 1, MOST_CARDS, &cards))
        return error_set(err, "'%s' is not nvlink=N, pcie=N or numa=N, with N from 1 to %d", word,
                         MOST_CARDS);
    *size = (int)cards;
    return true;
}
