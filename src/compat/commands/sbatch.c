/* sbatch: queues one script. */

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "compat/commands/programs.h"
#include "queue/client/submission.h"

/* Reuse a recent sample, so that a loop of sbatch calls does not query the driver each time. */
enum {
    FRESH_MS = 1000
};

static bool load_script(const struct sbatch_command *command, struct buffer *script,
                        struct error *err)
{
    if (command->wrap)
        return true;
    if (command->script_path)
        return file_read(command->script_path, LARGEST_SCRIPT_BYTES, script, err);
    return fd_read_all(STDIN_FILENO, LARGEST_SCRIPT_BYTES, script, err) ||
           error_context(err, "standard input");
}

static bool add_script(struct submission *submission, const struct sbatch_command *command,
                       const struct buffer *script, struct error *err)
{
    struct sbatch_input input = {
        .path = command->script_path,
        .text = script->data,
        .size = script->size,
        .command = command,
        .default_gpus = submission->client->machine.settings.default_gpu_mem_mib != 0,
    };
    AUTO(job_spec) spec = {0};
    if (!submission_read_script(submission, &input, &spec, err))
        return false;
    if (spec.request.gpus == UNSET)
        spec.request.gpus = input.default_gpus;
    if (submission_add(submission, &spec, err))
        return true;
    if (strstr(err->message, " --")) /* it names an option of `gpulot submit` */
        error_set(err, "%s (for sbatch, on a #GPULOT line)", err->message);
    return false;
}

static bool check_owner(const struct submission *submission, char **argv, struct error *err)
{
    AUTO(strings) words = {0};
    strings_add_all(&words, argv);
    AUTO_FREE char *typed = strings_shell_line(&words);
    AUTO_FREE char *line = text_format("sbatch %s && gpulot wait", typed);
    return submission_is_allowed(submission, line, err);
}

static void keep_highest_status(const struct job_view *job, void *context)
{
    int *status = context;
    int64_t own = job->outcome.signal ? 0 : job->outcome.exit_code;
    *status = (int)larger(*status, larger(own, job->state != JOB_DONE));
}

static int wait_for(struct client *client, const struct id_ranges *ids, struct error *err)
{
    AUTO(answer) answer = {0};
    int status = EXIT_SUCCESS;
    fflush(stdout);
    if (!client_await(client, ids, 0, &answer, err) ||
        !client_list(client, &(struct question){.ids = *ids}, keep_highest_status, &status, err))
        return EXIT_FAILURE;
    return status;
}

static int send_job(struct submission *submission, struct error *err)
{
    struct sbatch_flags flags = submission->scripts.flags;
    AUTO(answer) answer = {0};
    if (!(flags.test_only ? submission_check_dependencies(submission, err)
                          : submission_send(submission, &answer, err)))
        return EXIT_FAILURE;
    sbatch_notes(&submission->scripts, &answer.notes);
    submission_warnings(submission, &answer.notes);
    FOR_EACH(note, &answer.notes)
        if (!flags.quiet)
            slurm_say("%s", *note);
    if (!answer.ids.count) {
        slurm_say("the job can run here; nothing was queued");
        return EXIT_SUCCESS;
    }
    if (!flags.quiet)
        printf("%s%" PRId64 "\n", flags.parsable ? "" : "Submitted batch job ",
               answer.ids.items[0].first);
    return flags.wait ? wait_for(submission->client, &answer.ids, err) : EXIT_SUCCESS;
}

static int run(char **argv, struct error *err)
{
    AUTO(sbatch_command) command = {0};
    if (!sbatch_command_parse(argv, &command, err))
        return EXIT_FAILURE;
    if (command.help || command.version)
        return command.help ? print_slurm_help(&sbatch_command) : print_slurm_version();
    AUTO(buffer) script = {0};
    AUTO(client) client = {0};
    AUTO(submission) submission = {0};
    if (!load_script(&command, &script, err) || !client_open_strictly(&client, err))
        return EXIT_FAILURE;
    client.machine.fresh_ms = FRESH_MS;
    if (!submission_begin(&submission, &client, err) ||
        !add_script(&submission, &command, &script, err) || !check_owner(&submission, argv, err))
        return EXIT_FAILURE;
    return send_job(&submission, err);
}

const struct slurm_command sbatch_command = {
    "sbatch",
    "Usage: sbatch [OPTION...] [SCRIPT [ARGUMENT...]]\n"
    "       sbatch [OPTION...] --wrap COMMAND\n\n"
    "Queues a script, from standard input if none is named. It knows all of Slurm's options;\n"
    "docs/reference/sbatch.md says what each does here. A script that names no GPU gets none,\n"
    "unless GPULOT_GPU_MEM_DEFAULT is set. --gres=gpumem:SIZE asks for part of one.\n\n"
    "Example:\n  sbatch --gres=gpumem:2G --array=1-100 --time=30 job.sh\n",
    run,
};
