/* Splits sbatch's command line into options, the script and the script's arguments. */

#include "compat/sbatch/settings.h"

bool sbatch_command_parse(char *const *argv, struct sbatch_command *command, struct error *err)
{
    struct slurm_settings settings = {0};
    struct option_reader reader = {FOR_SBATCH, argv};
    AUTO(sbatch_result) unused = {0};
    if (!settings_read_command_line(&settings, &reader, &unused, err))
        return false;
    for (size_t i = 0; i < reader.next; i++)
        strings_add(&command->options, argv[i]);
    command->help = setting(&settings, SET_HELP);
    command->version = setting(&settings, SET_VERSION);
    command->wrap = text_copy(setting_text(&settings, SET_WRAP));
    const char *script = argv[reader.next];
    if (!script)
        return true;
    if (text_equal(script, ":"))
        return error_set(err, "':' starts a heterogeneous job, which gpulot does not run; submit "
                              "its parts one by one");
    if (command->wrap)
        return error_set(err,
                         "unexpected argument '%s', since --wrap replaces the script; "
                         "quote the whole command",
                         script);
    command->script_path = text_copy(script);
    strings_add_all(&command->arguments, argv + reader.next + 1);
    return true;
}

void sbatch_command_free(struct sbatch_command *command)
{
    strings_free(&command->options);
    strings_free(&command->arguments);
    free(command->script_path);
    free(command->wrap);
    *command = (struct sbatch_command){0};
}
