#include "cap/libc.h"

#define LIBC_NAME(name) #name,
static const symbol_name names[LIBC_FUNCTION_COUNT] = {LIBC_FUNCTIONS(LIBC_NAME)};

static void *functions[LIBC_FUNCTION_COUNT];
static const char *own_path;

/* At the start, since the search takes the dynamic linker's lock, which a forked child may find
 * held. Other libraries' constructors can run before this one, and start a program. */
static __attribute__((constructor)) void find_functions(void)
{
    if (!own_path)
        own_path = loader_find_next(names, LIBC_FUNCTION_COUNT, functions);
}

void *libc_function(enum libc_function function)
{
    find_functions();
    return functions[function];
}

const char *own_library_path(void)
{
    find_functions();
    return own_path;
}
