/* gpulot doctor, and the hidden command that its test jobs run. */

#include "ui/doctor/doctor.h"

#include <inttypes.h>

#include "base/table.h"
#include "base/terminal.h"
#include "core/job/units.h"
#include "nvidia/names.h"
#include "ui/cli/commands.h"
#include "ui/cli/json.h"
#include "ui/doctor/trial_jobs.h"

enum {
    TIMEOUT_SECONDS = 30,
    TEXT_COLUMN = 20,
    NARROWEST = 50,
};

static const struct flag flags[] = {
    {"patience", "SECONDS", "how long to wait for each check (default: 30)"},
    {0},
};

static char *node_of(const struct gpu *gpu)
{
    return *gpu->uuid ? text_format(CARD_NODE_FORMAT, gpu->minor) : NULL;
}

static void print_gpus(const struct checkup *checkup)
{
    const struct sample *sample = &checkup->machine.sample;
    static const int widths[] = {4, 5, 9, 13, 10, 13, 0};
    if (sample->gpu_count)
        TABLE_PRINT_ROW(stdout, widths, "GPU", "CUDA", "NODE", "UUID", "MEMORY", "USE", "NAME");
    for (size_t i = 0; i < sample->gpu_count; i++) {
        const struct gpu *gpu = &sample->gpus[i];
        int64_t cuda = checkup->cuda_indexes[i];
        AUTO_FREE char *node = node_of(gpu);
        AUTO_FREE char *uuid = text_format("%.12s", gpu->uuid);
        TABLE_PRINT_ROW(stdout, widths, number_cell((int64_t)i).text,
                        cuda < 0 ? "-" : number_cell(cuda).text, node ? node : "-",
                        *uuid ? uuid : "-", gpu->total_mib ? size_label(gpu->total_mib).text : "-",
                        checkup_use_of(checkup, i), gpu->name);
    }
    if (sample->gpu_count)
        putchar('\n');
}

/* Prints from TEXT_COLUMN on. It wraps only on a terminal, so that grep finds whole sentences. */
static void print_wrapped(const char *text)
{
    AUTO_FREE char *safe = text_printable(text);
    AUTO(strings) words = {0};
    strings_split(&words, safe, " ");
    int columns = terminal_size().columns, at = TEXT_COLUMN;
    FOR_EACH(word, &words) {
        if (at > TEXT_COLUMN && columns >= NARROWEST && at + (int)strlen(*word) >= columns)
            at = printf("\n%*s", TEXT_COLUMN, "") - 1;
        at += printf("%s%s", at > TEXT_COLUMN ? " " : "", *word);
    }
    putchar('\n');
}

static void print_text(const struct checkup *checkup)
{
    print_gpus(checkup);
    FOR_EACH(finding, &checkup->findings) {
        printf("%-8s %-10s ", check_result_name(finding->result), finding->topic);
        print_wrapped(finding->text);
        if (finding->fix) {
            printf("%*s", TEXT_COLUMN, "fix: ");
            print_wrapped(finding->fix);
        }
    }
    int64_t problems = checkup_count(checkup, BROKEN), limits = checkup_count(checkup, LIMITED);
    printf("\n%" PRId64 " problem%s, %" PRId64 " limit%s, %" PRId64 " untried\n", problems,
           plural(problems), limits, plural(limits), checkup_count(checkup, NOT_TRIED));
}

static void print_json(const struct checkup *checkup)
{
    const struct sample *sample = &checkup->machine.sample;
    json_t *gpus = json_array(), *checks = json_array();
    for (size_t i = 0; i < sample->gpu_count; i++) {
        const struct gpu *gpu = &sample->gpus[i];
        int64_t cuda = checkup->cuda_indexes[i];
        json_array_append_new(gpus, json_pack("{sI so so so so sI sb ss}", "index", (json_int_t)i,
                                              "cuda_index", integer_if(cuda >= 0, cuda), "minor",
                                              integer_if(*gpu->uuid, gpu->minor), "uuid",
                                              json_text(gpu->uuid), "name", json_text(gpu->name),
                                              "total_mib", (json_int_t)gpu->total_mib, "display",
                                              gpu->display, "use", checkup_use_of(checkup, i)));
    }
    FOR_EACH(finding, &checkup->findings)
        json_array_append_new(checks, json_pack("{ss ss so so}", "topic", finding->topic, "status",
                                                check_result_name(finding->result), "finding",
                                                json_text(finding->text), "remedy",
                                                json_text(finding->fix)));
    json_print(json_pack("{sI so so}", "problems", (json_int_t)checkup_count(checkup, BROKEN),
                         "gpus", gpus, "checks", checks));
}

static int doctor(const struct arguments *arguments, struct error *err)
{
    int64_t seconds = TIMEOUT_SECONDS;
    if (!argument_integer(arguments, "patience", 1, 3600, &seconds, err))
        return EXIT_USAGE;
    AUTO(checkup) checkup = {seconds * 1000};
    checkup_run(&checkup);
    (argument(arguments, "json") ? print_json : print_text)(&checkup);
    return checkup_count(&checkup, BROKEN) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int trial(const struct arguments *arguments, struct error *err)
{
    return arguments->operands.count == 1 && trial_run(arguments->operands.items[0])
               ? EXIT_SUCCESS
               : usage_error(err, "only `gpulot doctor` starts a trial");
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "doctor [OPTION...]",
    .summary = "Check what this machine supports, and explain how to fix problems",
    .details =
        "It runs a few small jobs, if there is room. It exits with 1 if it finds a problem,\n"
        "and with 0 if jobs run correctly, even if some features are limited.",
    .example = "gpulot doctor\ngpulot doctor --json | jq '.checks[] | select(.status != \"ok\")'",
    .flags = {flags, json_flags},
    .no_operands = true,
    .run = doctor,
};

const struct command trial_command = {.name = "trial", .usage = "trial NAME", .run = trial};
