/* Every field of sacct. One that gpulot does not record has Slurm's own text for none. */
#pragma once

#include "compat/commands/columns.h"

/* Their facts are those of job_fact(). */
extern const struct column_kind sacct_columns[];
