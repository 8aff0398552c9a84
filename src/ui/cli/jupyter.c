/* gpulot jupyter: installs a Jupyter kernel that runs in a lot, and starts that kernel. */

#include <ctype.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "queue/client/admission.h"
#include "ui/cli/json.h"
#include "ui/cli/run.h"
#include "ui/report/sizing.h"

/* Long enough for the lot of the kernel that a restart has just killed, and well within the 30
 * seconds after which Jupyter gives up on a kernel. */
enum {
    KERNEL_PATIENCE_MS = 5000
};

#define REFUSAL_VARIABLE "GPULOT_NO_LOT"
/* Jupyter shows a kernel's last words only in the server's log. So a kernel that gets no lot starts
 * all the same, and answers every cell with the reason instead of running it. */
#define REFUSE_EVERY_CELL                                                                   \
    "--IPKernelApp.exec_lines=get_ipython().input_transformers_post.append(lambda lines: [" \
    "\"raise __import__('IPython').core.error.UsageError("                                  \
    "__import__('os').environ['" REFUSAL_VARIABLE "'])\"])"

static const struct flag install_flags[] = {
    {"python", "FILE", "the Python that has ipykernel (default: python3 or python on PATH)"},
    {"kernel-name", "NAME", "what Jupyter calls the kernel (default: from the request)"},
    {"display-name", "TEXT", "what Jupyter's menus show (default: from the request)"},
    {"prefix", "DIR", "install under DIR/share/jupyter, instead of for you alone"},
    {0},
};

static bool is_install_flag(const struct flag *flag)
{
    for (const struct flag *own = install_flags; own->name; own++)
        if (flag == own)
            return true;
    return false;
}

/* Its path is not resolved, since a link is what makes a virtual environment. */
static char *find_python(const char *chosen, struct error *err)
{
    char *const usual[] = {"python3", "python"};
    for (size_t i = 0; i < (chosen ? 1 : COUNT(usual)); i++) {
        AUTO_FREE char *path = output_of((char *[]){
            chosen ? (char *)chosen : usual[i], "-c",
            "import sys, importlib.util as u; u.find_spec('ipykernel').name; print(sys.executable)",
            NULL});
        if (path)
            return text_trimmed(path);
    }
    error_set(err, "%s cannot import ipykernel; install that, or name another Python with --python",
              chosen ? chosen : "python3");
    return NULL;
}

static char *kernels_directory(const char *prefix)
{
    const char *jupyter = or_empty(getenv("JUPYTER_DATA_DIR"));
    const char *data = or_empty(getenv("XDG_DATA_HOME"));
    return prefix     ? path_join(prefix, "share/jupyter/kernels")
           : *jupyter ? path_join(jupyter, "kernels")
           : *data    ? path_join(data, "jupyter/kernels")
                      : path_join(or_empty(getenv("HOME")), ".local/share/jupyter/kernels");
}

/* Jupyter takes only these characters, and ignores case. */
static char *kernel_name(const char *chosen, const struct request *request, struct error *err)
{
    char *name = chosen ? text_copy(chosen)
                 : request->gpu_mem_mib > 0
                     ? text_format("gpulot-%s", size_option(request->gpu_mem_mib).text)
                 : request->gpu_mem_mib ? text_copy("gpulot-auto")
                                        : text_copy("gpulot");
    if (!chosen && request->gpus != 1)
        text_replace(&name, text_format("%s-%dgpus", name, (int)request->gpus));
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (*name && *name != '.' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")])
        return name;
    error_set(err, "--kernel-name: '%s' must be made of letters, digits, '.', '_' and '-'", chosen);
    free(name);
    return NULL;
}

static json_t *kernel_spec(const struct arguments *arguments, const struct request *request,
                           const char *python)
{
    AUTO(strings) argv = {0};
    strings_take(&argv, path_of_program());
    strings_split(&argv, "jupyter kernel --name=notebook", " ");
    FOR_EACH(given, arguments)
        if (!is_install_flag(given->flag))
            strings_take(&argv, text_format("--%s%s%s", given->flag->name,
                                            given->flag->value ? "=" : "", or_empty(given->value)));
    strings_add_all(&argv, (char *[]){"--", (char *)python, "-m", "ipykernel_launcher", "-f",
                                      "{connection_file}", NULL});
    AUTO_FREE char *gpus = request_describe_gpus(request->gpus, request->gpu_mem_mib);
    AUTO_FREE char *title = text_format("Python (%s)", gpus);
    const char *chosen = argument(arguments, "display-name");
    /* A signal would go to the whole process group, and reach the kernel again through gpulot. */
    return json_pack("{s:o, s:o, s:s, s:s, s:{s:b}}", "argv", json_texts(&argv), "display_name",
                     json_text(chosen ? chosen : title), "language", "python", "interrupt_mode",
                     "message", "metadata", "debugger", true);
}

static int install(const struct arguments *arguments, struct error *err)
{
    AUTO(job_spec) spec = {.request = request_unset(), .name = text_copy("notebook")};
    AUTO(client) client = {0};
    AUTO(admission) admission = {&client.machine};
    struct demand demand;
    if (!apply_job_flags(arguments, &spec, err))
        return EXIT_USAGE;
    if (!open_for_starting(arguments, &client, err) ||
        !admission_check(&admission, &spec, NULL, &demand, err))
        return EXIT_FAILURE;
    AUTO_FREE char *name = kernel_name(argument(arguments, "kernel-name"), &spec.request, err);
    if (!name)
        return EXIT_USAGE;
    AUTO_FREE char *python = find_python(argument(arguments, "python"), err);
    if (!python)
        return EXIT_FAILURE;
    AUTO_FREE char *kernels = kernels_directory(argument(arguments, "prefix"));
    AUTO_FREE char *directory = path_join(kernels, name),
                   *path = path_join(directory, "kernel.json");
    json_t *kernel = kernel_spec(arguments, &spec.request, python);
    AUTO_FREE char *text = json_dumps(kernel, JSON_INDENT(1) | JSON_ENSURE_ASCII);
    json_decref(kernel);
    AUTO(buffer) bytes = {0};
    buffer_printf(&bytes, "%s\n", text);
    bool was_there = file_exists(path);
    if (!make_directories(directory, 0777, err) || !file_replace(path, &bytes, 0644, err))
        return EXIT_FAILURE;
    say("%s the kernel %s in %s; it runs %s", was_there ? "replaced" : "installed", name, directory,
        python);
    return EXIT_SUCCESS;
}

static int start_kernel(const struct arguments *arguments, struct error *err)
{
    /* ipykernel exits when Jupyter dies, but sees that only if Jupyter is its own parent. */
    int64_t jupyter = 0;
    text_to_integer(or_empty(getenv("JPY_PARENT_PID")), 2, INT32_MAX, &jupyter);
    struct run_terms terms = {KERNEL_PATIENCE_MS, jupyter == getppid() ? getppid() : 0};
    int status = run_in_lot(arguments, &terms, err);
    if (!terms.found_no_lot || !arguments->command.count)
        return status;
    AUTO_FREE char *reason = text_format(
        "this kernel has no GPU, and runs nothing: %s. Restart the kernel to try again.",
        err->message);
    AUTO_FREE char *refusal = text_format("gpulot: %s", reason);
    say("%s", reason);
    setenv(REFUSAL_VARIABLE, refusal, true);
    AUTO(strings) argv = {0};
    strings_add_all(&argv, arguments->command.items);
    strings_add(&argv, REFUSE_EVERY_CELL);
    execvp(argv.items[0], argv.items);
    error_system(err, "cannot run %s", argv.items[0]);
    return EXIT_NOT_STARTED;
}

static const struct command install_command = {
    .name = "jupyter install",
    .usage = "jupyter install [OPTION...]",
    .summary = "Add a kernel that runs in a lot to Jupyter",
    .details =
        "Each notebook that uses the kernel is a `gpulot run` with these options. If there is\n"
        "no room, its cells say so; restart the kernel to try again.",
    .example = "gpulot jupyter install --gpu-mem 4G",
    .flags = {lot_flags, start_flags, install_flags},
    .no_operands = true,
    .run = install,
};

static const struct command kernel_command = {
    .name = "jupyter kernel",
    .usage = "jupyter kernel [OPTION...] -- COMMAND...",
    .flags = {lot_flags, start_flags},
    .wraps_command = true,
    .run = start_kernel,
};

const struct command jupyter_group = {
    .name = "jupyter",
    .usage = "jupyter COMMAND [OPTION...]",
    .summary = "Run notebooks in lots",
    .details = "For a command's options, see `gpulot jupyter COMMAND --help`.",
    .example = "gpulot jupyter install --gpu-mem 4G",
    .subcommands = (const struct command *const[]){&install_command, &kernel_command, NULL},
};
