#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *or_die(void *memory)
{
    if (!memory) {
        fputs("gpulot: out of memory\n", stderr);
        _exit(125);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_die(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return or_die(NULL);
    return or_die(realloc(memory, bytes ? bytes : 1));
}

void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

void *list_extend(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count + 2 > *capacity) {
        *capacity = 2 * count + 4;
        items = reallocate(items, *capacity, size);
    }
    memset((char *)items + count * size, 0, 2 * size);
    return items;
}
