/* Mutates packed structs, as base/serialize.h has them, and mends the lengths around the change.
 * With libFuzzer's own mutations alone, few inputs would get past unpacking. */

#include "base/text.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

enum {
    GROWTH_BYTES = 64,
    LAST_TAG = 80
};

struct member {
    uint64_t tag;
    const uint8_t *start, *value, *end;
};

static void add_number(struct buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add(out, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    buffer_add(out, &(uint8_t){(uint8_t)number}, 1);
}

static bool take_number(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        *number |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

/* One at random. False if these bytes are not a struct that has any. */
static bool pick_member(const uint8_t *at, const uint8_t *end, unsigned *seed,
                        struct member *picked)
{
    int weights = 0;
    for (uint64_t size; at < end; at += size) {
        struct member member = {.start = at};
        if (!take_number(&at, end, &member.tag) || !take_number(&at, end, &size) ||
            size > (uint64_t)(end - at))
            return false;
        member.value = at;
        member.end = at + size;
        int weight = (int)size + 4; /* a large one has more inside it to change */
        if (rand_r(seed) % (weights += weight) < weight)
            *picked = member;
    }
    return weights;
}

static void add_edge(struct buffer *out, unsigned *seed)
{
    static const int64_t edges[] = {
        0, 1, 2, 3, 7, -1, -2, INT32_MAX, INT64_MAX, INT64_MIN, INT64_MAX - 1};
    add_number(out, (uint64_t)edges[(size_t)rand_r(seed) % COUNT(edges)]);
}

static void mutate(const uint8_t *at, const uint8_t *end, unsigned *seed, struct buffer *out)
{
    struct member member = {.start = at, .value = at, .end = at};
    size_t size = (size_t)(end - at);
    if (rand_r(seed) % 32 == 0 || !pick_member(at, end, seed, &member)) {
        uint8_t *copy = memcpy(buffer_reserve(out, size + GROWTH_BYTES), at, size);
        if (rand_r(seed) % 2)
            out->size += LLVMFuzzerMutate(copy, size, size + GROWTH_BYTES);
        else
            add_edge(out, seed);
        return;
    }
    AUTO(buffer) value = {0};
    int choice = rand_r(seed) % 12; /* 0 drops the member, 1 repeats it, and 2 adds another */
    buffer_add(out, at, (size_t)((choice == 1 || choice == 2 ? member.end : member.start) - at));
    if (choice == 2)
        add_edge(&value, seed);
    else
        mutate(member.value, member.end, seed, &value);
    if (choice) {
        add_number(out, choice == 2 ? (uint64_t)rand_r(seed) % (rand_r(seed) % 2 ? 20 : LAST_TAG)
                                    : member.tag);
        add_number(out, value.size);
        buffer_add(out, value.data, value.size);
    }
    buffer_add(out, member.end, (size_t)(end - member.end));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    AUTO(buffer) out = {0};
    mutate(data, data + size, &seed, &out);
    if (out.size > most)
        return LLVMFuzzerMutate(data, size, most);
    memcpy(data, out.data, out.size);
    return out.size;
}
