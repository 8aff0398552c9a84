#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "sim/smi/options.h"
#include "sim/smi/query.h"
#include "sim/smi/readings.h"
#include "sim/smi/table.h"

/* The real program names the card by its bus id, which no public call gives for a lost card. */
static enum smi_exit report_unreachable(const struct device *card)
{
    bool is_lost = card->status == NVML_ERROR_GPU_IS_LOST;
    printf("Unable to determine the device handle for GPU%u: %s%s\n", card->index,
           nvml_error_text(card->status),
           is_lost ? ".  Reboot the system to recover this GPU\n\n" : "");
    return is_lost ? SMI_GPU_LOST : SMI_OTHER_ERROR;
}

static void list_card(const struct device *card)
{
    printf("GPU %u: %s (UUID: %s)\n", card->index, read_property(card, NAME).text,
           read_property(card, UUID).text);
    AUTO(devices) instances = {0};
    list_mig_instances(card, &instances);
    FOR_EACH(instance, &instances) {
        struct reading name = read_property(instance, NAME);
        const char *profile = strstr(name.text, "MIG ");
        printf("  %-15s Device %2s: (UUID: %s)\n", profile ? profile : name.text,
               read_property(instance, INDEX).text, read_property(instance, UUID).text);
    }
}

static enum smi_exit list_cards(const struct devices *cards)
{
    enum smi_exit status = SMI_OK;
    if (!cards->count)
        puts("No devices found.");
    FOR_EACH(card, cards)
        if (card->status == NVML_SUCCESS)
            list_card(card);
        else
            status = report_unreachable(card);
    return status;
}

/* Sets `*interval_ms` if there is to be a loop. */
static bool parse_interval(const struct given_option *given, int64_t *interval_ms)
{
    bool in_ms = given[OPTION_LOOP_MS].word;
    const struct given_option *loop = &given[in_ms ? OPTION_LOOP_MS : OPTION_LOOP];
    if (!loop->value) {
        *interval_ms = loop->word ? 5000 : 0;
        return true;
    }
    if (!text_to_integer(loop->value, 1, INT_MAX, interval_ms)) {
        puts("Provided [-l(ms) | --loop(-ms)=] value is incorrect. Loop frequency must be greater "
             "than 0.\n");
        return false;
    }
    *interval_ms *= in_ms ? 1 : 1000;
    return true;
}

static bool redirect_output(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0)
        return true;
    const char *cause = strerror(errno);
    AUTO_FREE char *shown = text_printable(path);
    printf("Cannot write to %s: %s\n", shown, cause);
    return false;
}

/* Prints the table or the query, once or in a loop. */
static enum smi_exit report(const struct given_option *given, const struct devices *cards)
{
    const char *of_processes = given[OPTION_QUERY_APPS].value;
    const char *fields = of_processes ? of_processes : given[OPTION_QUERY_GPU].value;
    AUTO(query) query = {0};
    int64_t interval_ms;
    if (!parse_interval(given, &interval_ms) ||
        (fields && !query_parse(&query, of_processes, fields, given[OPTION_FORMAT].value)))
        return SMI_BAD_ARGUMENT;
    if (!cards->count) {
        puts("No devices were found");
        return SMI_NOT_FOUND;
    }
    FOR_EACH(card, cards)
        if (card->status != NVML_SUCCESS)
            return report_unreachable(card);
    if (given[OPTION_FILE].value && !redirect_output(given[OPTION_FILE].value))
        return SMI_OTHER_ERROR;
    if (fields)
        query_print_header(&query);
    for (;;) {
        if (fields)
            query_print_rows(&query, cards);
        else
            print_table(cards);
        if (fflush(stdout) != 0)
            return SMI_OTHER_ERROR;
        if (!interval_ms)
            return SMI_OK;
        nanosleep(&(struct timespec){interval_ms / 1000, interval_ms % 1000 * 1000000}, NULL);
    }
}

int main(int argc, char **argv)
{
    struct given_option given[OPTION_COUNT] = {0};
    enum smi_exit status = start_nvml();
    if (status == SMI_OK)
        status = parse_options(argv + (argc > 0), given);
    if (status != SMI_OK)
        return (int)status;
    if (given[OPTION_HELP].word) {
        print_help();
        return SMI_OK;
    }
    if (given[OPTION_HELP_QUERY_GPU].word || given[OPTION_HELP_QUERY_APPS].word) {
        query_print_help(given[OPTION_HELP_QUERY_APPS].word);
        return SMI_OK;
    }
    AUTO(strings) ids = {0};
    strings_split(&ids, or_empty(given[OPTION_ID].value), ",");
    if (given[OPTION_ID].word && !ids.count) {
        fputs("Failed to parse device string on command line", stdout);
        return SMI_OTHER_ERROR;
    }
    AUTO(devices) cards = {0};
    select_cards(&ids, &cards);
    return (int)(given[OPTION_LIST].word ? list_cards(&cards) : report(given, &cards));
}
