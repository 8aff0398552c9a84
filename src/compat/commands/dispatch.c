#include "compat/commands/dispatch.h"

#include "base/text.h"
#include "compat/commands/packed_script.h"

static const struct slurm_command *const commands[] = {
    &sacct_command,    &sacctmgr_command, &salloc_command, &sbatch_command, &scancel_command,
    &scontrol_command, &seff_command,     &sinfo_command,  &squeue_command, &srun_command,
};

const struct slurm_command *slurm_command_find(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

int slurm_command_run(const struct slurm_command *command, char **argv)
{
    AUTO(error) err = {0};
    int status = EXIT_FAILURE;
    if (packed_script_means_slurm(command->name, argv))
        packed_script_exec_slurm(command->name, argv, &err);
    else
        status = status_after_flush(command->run(argv, &err), &err);
    if (err.message)
        slurm_say("error: %s", err.message);
    return status;
}
