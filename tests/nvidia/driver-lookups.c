/* Looks functions up in a driver library, and prints whose function each lookup gives. The real
 * libraries answer without a card.
 *
 *     driver-lookups dlsym LIBRARY <NAMES      with dlsym on the library's handle
 *     driver-lookups address LIBRARY <NAMES    with both forms of cuGetProcAddress, every stream
 *                                              flag and every version up to the driver's own
 *
 * A line is "QUESTION cap|driver|none EXPORTED-NAME". A version is left out if its answer is the
 * same as that of the version before. */

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "nvidia/cuda.h"

static void print_owner(void *function)
{
    Dl_info info;
    if (!function || !dladdr(function, &info))
        puts(" none -");
    else
        printf(" %s %s\n", strstr(info.dli_fname, "libgpulot-cap") ? "cap" : "driver",
               info.dli_saddr == function ? info.dli_sname : "-");
}

static void sweep_versions(void *library, const char *name, int form, cuuint64_t flags)
{
    __typeof__(cuGetProcAddress) *first_form = dlsym(library, "cuGetProcAddress");
    __typeof__(cuGetProcAddress_v2) *second_form = dlsym(library, "cuGetProcAddress_v2");
    __typeof__(cuDriverGetVersion) *get_version = dlsym(library, "cuDriverGetVersion");
    int newest = 0, last_result = -1;
    void *last = NULL;
    get_version(&newest);
    /* 11080 is 11.8, and no minor version has passed 9. */
    for (int version = 2000; version <= newest; version += version % 1000 == 90 ? 910 : 10) {
        void *function = NULL;
        CUdriverProcAddressQueryResult status = 0;
        CUresult result = form == 1 ? first_form(name, &function, version, flags)
                                    : second_form(name, &function, version, flags, &status);
        if (function != last || (int)result != last_result) {
            printf("%s,form=%d,flags=%d,version=%d,result=%d,status=%d", name, form, (int)flags,
                   version, result, status);
            print_owner(function);
        }
        last = function;
        last_result = (int)result;
    }
}

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[2], RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n",
                argc == 3 ? dlerror() : "usage: driver-lookups dlsym|address LIBRARY <NAMES");
        return 1;
    }
    char name[256];
    while (scanf("%255s", name) == 1) {
        if (strcmp(argv[1], "dlsym") == 0) {
            fputs(name, stdout);
            print_owner(dlsym(library, name));
            continue;
        }
        for (int form = 1; form <= 2; form++)
            for (cuuint64_t flags = 0; flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
                 flags++)
                sweep_versions(library, name, form, flags);
    }
    return 0;
}
