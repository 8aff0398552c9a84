/* Every field of squeue. One that gpulot's jobs lack has Slurm's own text for none. */
#pragma once

#include "compat/commands/columns.h"

/* Their facts are those of job_fact(). */
extern const struct column_kind squeue_columns[];
