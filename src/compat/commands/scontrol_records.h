/* What `scontrol show` prints: every key that Slurm's does, with its own text for none. */
#pragma once

#include "compat/commands/job_fields.h"
#include "compat/commands/node.h"
#include "node/machine/settings.h"

void print_job_record(const struct job_row *row, bool one_line);
void print_node_record(const struct node *node, bool one_line);
void print_partition_record(const struct node *node, bool one_line);
/* Those of Slurm's settings that say something about gpulot. */
void print_configuration(const struct settings *settings);
