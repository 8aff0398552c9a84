/* Works out a step's setup from what Slurm granted: the nodes to hide, the size of the lot and the
 * tasks' variables. */
#pragma once

#include "cluster/slurm/config/numbering.h"
#include "cluster/slurm/config/plugin_options.h"
#include "cluster/slurm/step/grant.h"
#include "node/machine/settings.h"
#include "node/watchdog/watchdog.h"

struct step_keeper {
    struct step_facts step;
    struct plugin_options options;
    struct settings settings;
    struct grant grant; /* with no shards, if the step has all those of several cards */
    struct site site;
    struct sample cards; /* empty unless the step needs a count file, or AutoDetect is on */
    int64_t card_shards; /* how many its card has */
    char *root_dir;      /* see job_directory.h */
    struct step_setup step_setup;
};

/* Sets the fence and the cards of `step_setup`, and whether the step needs a watchdog. */
bool setup_step(struct step_keeper *keeper, struct error *err);
/* Sets the variables of `step_setup`. `watchdog` is NULL for a step that has none. */
void setup_variables(struct step_keeper *keeper, struct watchdog *watchdog);
/* Sets `*mib` to the size of the job's lot on this node, or 0 for whole GPUs. It may have to ask
 * Slurm's controller. */
bool setup_lot_mib(const struct step_keeper *keeper, int64_t *mib, struct error *err);
