/* gpulot slurm: the commands for a Slurm cluster, each in a file slurm_NAME.c. */

#include "ui/cli/commands.h"
#include "ui/cli/slurm_status.h"

static const struct command *const subcommands[] = {
    &slurm_pack_command,
    &slurm_status_command,
    &slurm_work_command,
    &slurm_config_command,
    &slurm_check_command,
    &slurm_keeper_command,
    NULL,
};

const struct command slurm_group = {
    .name = "slurm",
    .usage = "slurm COMMAND [OPTION...]",
    .summary = "Share GPUs on a Slurm cluster",
    .details = "For a command's options, see `gpulot slurm COMMAND --help`.",
    .example = "gpulot slurm pack --gpu-mem 2G jobs/*.sbatch",
    .subcommands = subcommands,
};
