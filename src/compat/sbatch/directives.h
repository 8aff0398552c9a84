/* Finds the #SBATCH and #GPULOT lines at the top of a script and splits them into words. */
#pragma once

#include "compat/sbatch/sbatch.h"

/* As in Slurm, the words of all lines form one command line. */
struct words {
    struct strings text;
    struct {
        LIST(int64_t);
    } lines; /* the line number of each word */
};

struct directives {
    struct words sbatch, gpulot;
    int64_t other_scheduler_line; /* the first #PBS or #BSUB, or 0 */
};

/* Fills in a zeroed `directives`. `script` must have LF line ends and no NUL bytes. `path` is used
 * only in messages. */
bool directives_read(const char *path, const char *script, struct directives *directives,
                     struct sbatch_result *result, struct error *err);
void directives_free(struct directives *directives);
