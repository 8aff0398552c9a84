#include "sim/smi/query.h"

#include <stdio.h>

#include "sim/smi/readings.h"

struct query_field {
    const char *name, *alias, *unit;
    enum property property; /* if the source is the card */
    enum {
        FROM_CARD,
        FROM_PID,
        FROM_PROCESS_NAME,
        FROM_PROCESS_MEMORY
    } source;
};

static const struct query_field gpu_fields[] = {
    {"timestamp", NULL, NULL, TIMESTAMP},
    {"driver_version", NULL, NULL, DRIVER_VERSION},
    {"count", NULL, NULL, GPU_COUNT},
    {"index", NULL, NULL, INDEX},
    {"name", "gpu_name", NULL, NAME},
    {"serial", "gpu_serial", NULL, SERIAL},
    {"uuid", "gpu_uuid", NULL, UUID},
    {"pci.bus_id", "gpu_bus_id", NULL, BUS_ID},
    {"compute_cap", NULL, NULL, COMPUTE_CAPABILITY},
    {"compute_mode", NULL, NULL, COMPUTE_MODE},
    {"display_mode", NULL, NULL, DISPLAY_MODE},
    {"display_active", NULL, NULL, DISPLAY_ACTIVE},
    {"persistence_mode", NULL, NULL, PERSISTENCE_MODE},
    {"ecc.mode.current", NULL, NULL, ECC_MODE},
    {"mig.mode.current", NULL, NULL, MIG_MODE},
    {"memory.total", NULL, "MiB", MEMORY_TOTAL},
    {"memory.reserved", NULL, "MiB", MEMORY_RESERVED},
    {"memory.used", NULL, "MiB", MEMORY_USED},
    {"memory.free", NULL, "MiB", MEMORY_FREE},
    {"utilization.gpu", NULL, "%", GPU_UTILIZATION},
    {"utilization.memory", NULL, "%", MEMORY_UTILIZATION},
    {"utilization.encoder", NULL, "%", ENCODER_UTILIZATION},
    {"utilization.decoder", NULL, "%", DECODER_UTILIZATION},
    {"fan.speed", NULL, "%", FAN_SPEED},
    {"temperature.gpu", NULL, NULL, TEMPERATURE},
    {"pstate", NULL, NULL, PERFORMANCE_STATE},
    {"power.draw", NULL, "W", POWER_DRAW},
    {"power.limit", NULL, "W", POWER_LIMIT},
    {"enforced.power.limit", NULL, "W", POWER_LIMIT},
    {"clocks.current.graphics", "clocks.gr", "MHz", GRAPHICS_CLOCK},
    {"clocks.current.sm", "clocks.sm", "MHz", SM_CLOCK},
    {"clocks.current.memory", "clocks.mem", "MHz", MEMORY_CLOCK},
    {"clocks.max.graphics", "clocks.max.gr", "MHz", MAX_GRAPHICS_CLOCK},
    {"clocks.max.sm", NULL, "MHz", MAX_SM_CLOCK},
    {"clocks.max.memory", "clocks.max.mem", "MHz", MAX_MEMORY_CLOCK},
    {0},
};

static const struct query_field process_fields[] = {
    {"timestamp", NULL, NULL, TIMESTAMP},
    {"gpu_name", NULL, NULL, NAME},
    {"gpu_bus_id", NULL, NULL, BUS_ID},
    {"gpu_serial", NULL, NULL, SERIAL},
    {"gpu_uuid", NULL, NULL, UUID},
    {"pid", .source = FROM_PID},
    {"process_name", "name", .source = FROM_PROCESS_NAME},
    {"used_gpu_memory", "used_memory", "MiB", .source = FROM_PROCESS_MEMORY},
    {0},
};

static bool parse_fields(struct query *query, const char *text)
{
    AUTO(strings) names = {0};
    strings_split(&names, text, ",");
    FOR_EACH(name, &names) {
        const struct query_field *field = query->of_processes ? process_fields : gpu_fields;
        while (field->name && !text_equal(*name, field->name) && !text_equal(*name, field->alias))
            field++;
        if (!field->name) {
            AUTO_FREE char *shown = text_printable(*name);
            printf("Field \"%s\" is not a valid field to query.\n\n", shown);
            return false;
        }
        *LIST_ADD(query) = *field;
    }
    return true;
}

static bool parse_format(struct query *query, const char *text)
{
    AUTO(strings) words = {0};
    strings_split(&words, text, ",");
    FOR_EACH(word, &words)
        if (!text_equal(*word, "csv") && !text_equal(*word, "noheader") &&
            !text_equal(*word, "nounits")) {
            puts("Format modifier is not recognized.");
            return false;
        }
    if (!strings_contain(&words, "csv")) {
        puts("Format modifier --format=csv is mandatory.");
        return false;
    }
    query->has_header = !strings_contain(&words, "noheader");
    query->has_units = !strings_contain(&words, "nounits");
    return true;
}

bool query_parse(struct query *query, bool of_processes, const char *fields, const char *format)
{
    query->of_processes = of_processes;
    if (!format) {
        puts("\"--format=\" switch is missing. Please run 'nvidia-smi -h' for help.\n");
        return false;
    }
    return parse_fields(query, fields) && parse_format(query, format);
}

void query_print_header(const struct query *query)
{
    if (!query->has_header)
        return;
    FOR_EACH(field, query) {
        printf("%s%s", field == query->items ? "" : ", ", field->name);
        if (field->unit)
            printf(" [%s]", field->unit);
    }
    putchar('\n');
}

/* A process chooses its own name, so what would end the cell or start a spreadsheet's formula is
 * written as \xNN. */
static void print_process_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (strchr(at == name ? ",\"=+-@" : ",\"", *at))
            printf("\\x%02x", (unsigned char)*at);
        else
            putchar(*at);
}

static void print_reading(struct reading reading, const char *unit)
{
    if (reading.status == NVML_SUCCESS)
        printf("%s%s%s", reading.text, unit ? " " : "", or_empty(unit));
    else
        printf("[%s]", reading.status == NVML_ERROR_NOT_SUPPORTED
                           ? "N/A"
                           : nvml_error_text(reading.status));
}

/* `process` is NULL in a query of cards. */
static void print_row(const struct query *query, const struct device *card,
                      const struct listed_process *process)
{
    FOR_EACH(field, query) {
        const char *unit = query->has_units ? field->unit : NULL;
        fputs(field == query->items ? "" : ", ", stdout);
        if (!process || field->source == FROM_CARD)
            print_reading(read_property(card, field->property), unit);
        else if (field->source == FROM_PID)
            printf("%u", process->info.pid);
        else if (field->source == FROM_PROCESS_NAME)
            print_process_name(process->name);
        else
            print_reading(read_process_memory(process), unit);
    }
    putchar('\n');
}

void query_print_rows(const struct query *query, const struct devices *cards)
{
    FOR_EACH(card, cards) {
        AUTO(listed_processes) processes = {0};
        if (query->of_processes)
            list_processes(card, false, &processes);
        else
            print_row(query, card, NULL);
        FOR_EACH(process, &processes)
            print_row(query, card, process);
    }
}

void query_print_help(bool of_processes)
{
    for (const struct query_field *field = of_processes ? process_fields : gpu_fields; field->name;
         field++)
        if (field->alias)
            printf("\"%s\" or \"%s\"\n", field->name, field->alias);
        else
            printf("\"%s\"\n", field->name);
}

void query_free(struct query *query)
{
    free(query->items);
}
