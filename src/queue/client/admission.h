/* Whether a job could ever run here, and whether gpulot may run it. */
#pragma once

#include "compat/sbatch/sbatch.h"
#include "core/job/spec.h"
#include "node/machine/machine.h"

/* Set `machine` and leave the rest zero. */
struct admission {
    struct machine *machine;
    bool has_found_cards;
    card_set cards;
    struct error why_no_cards;
};

/* Finds the cards, once. The functions below do so when they need to. */
bool admission_find_cards(struct admission *admission, struct error *err);
/* Completes the spec's request and name. An error starts with the script's path, if there is one,
 * and the line at fault, if `lines` is given and has it. */
bool admission_check(struct admission *admission, struct job_spec *spec,
                     const struct sbatch_lines *lines, struct demand *demand, struct error *err);
void admission_free(struct admission *admission);

/* The scheduler whose GPUs these are, unless we are in one of its allocations or told to ignore it.
 */
enum scheduler admission_find_scheduler(const struct machine *machine);
/* Sets `err` to the way to run `shell_line` in an allocation that has room for `need`. */
bool admission_suggest_scheduler(enum scheduler owner, const struct demand *need,
                                 const char *shell_line, struct error *err);
