/* What nvidia-smi prints with no option: cards, MIG instances and processes. */
#pragma once

#include "sim/smi/gpus.h"

void print_table(const struct devices *cards);
