/* What the commands that change jobs share. */
#pragma once

#include "ui/cli/commands.h"

extern const struct command update_command;

/* Says "DID job 7" or "DID 3 jobs: 7-9". */
void say_changed(const char *did, const struct id_ranges *ids);
