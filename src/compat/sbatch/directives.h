/* Finds the #SBATCH and #GPULOT lines at the top of a script and cuts them into words. */
#pragma once

#include "compat/sbatch/sbatch.h"

/* As in Slurm, the words of all lines form one command line. */
struct words {
    struct strings text;
    struct {
        LIST(int64_t);
    } lines;
};

struct directives {
    struct words sbatch, gpulot;
    int64_t other_scheduler_line; /* the first #PBS or #BSUB, or 0 */
};

/* `script` has LF line ends and no NUL. */
bool directives_read(const char *path, const char *script, struct directives *directives,
                     struct sbatch_result *result, struct error *err);
void directives_free(struct directives *directives);
