#include "compat/sbatch/options.h"

#include "base/text.h"
#include "core/job/options.h"

static const struct slurm_option *table_of(const struct option_reader *reader)
{
    return reader->table ? reader->table : slurm_options;
}

static bool fail_unknown(enum slurm_program program, const char *name, struct error *err)
{
    if (program == FOR_OTHER)
        return error_set(err, "there is no option --%s here; see --help", name);
    const char *nearest = NULL;
    size_t least = 2 * (2 + strlen(name) / 4);
    for (const struct slurm_option *option = slurm_options; option->name; option++) {
        /* On a tie, prefer the same first letter: --tiem suggests --time, not --mem. */
        size_t distance = 2 * text_distance(name, option->name) + (*name != *option->name);
        if (option->programs & program && distance < least) {
            least = distance;
            nearest = option->name;
        }
    }
    const char *whose = program == FOR_SBATCH ? "sbatch" : "srun";
    if (text_equal(name, "gpu-mem"))
        return error_set(err, "%s has no option --gpu-mem; write %s", whose,
                         program == FOR_SBATCH ? "`#GPULOT --gpu-mem SIZE` or --gres=gpumem:SIZE"
                                               : "--gres=gpumem:SIZE");
    if (job_option_exists(name) && program == FOR_SBATCH)
        return error_set(err, "sbatch has no option --%s; write it on a #GPULOT line", name);
    if (job_option_exists(name))
        return error_set(err, "srun has no option --%s; it goes on a script's #GPULOT line", name);
    if (nearest)
        return error_set(err, "%s has no option --%s; did you mean --%s?", whose, name, nearest);
    return error_set(err, "%s has no option --%s", whose, name);
}

static bool abbreviates(const char *name, enum slurm_program program,
                        const struct slurm_option *option)
{
    return option->programs & program && *option->name == *name && text_after(option->name, name);
}

static bool fail_ambiguous(const struct option_reader *reader, const char *name, struct error *err)
{
    AUTO(strings) names = {0};
    for (const struct slurm_option *option = table_of(reader); option->name; option++)
        if (abbreviates(name, reader->program, option))
            strings_add(&names, option->name);
    AUTO_FREE char *list = strings_join(&names, " or --");
    return error_set(err, "--%s could be --%s; write it in full", name, list);
}

/* A prefix of two names for one option, such as squeue's --user and --users, is not ambiguous. */
static bool is_alias(const struct slurm_option *option, const struct slurm_option *other)
{
    return other && option->programs == FOR_OTHER && option->setting == other->setting &&
           option->value == other->value;
}

static bool find_by_name(struct option_reader *reader, const char *name, struct error *err)
{
    const struct slurm_option *found[2] = {0}; /* among the old options, and the recent */
    size_t count[2] = {0};
    for (const struct slurm_option *option = table_of(reader); option->name; option++) {
        if (!abbreviates(name, reader->program, option))
            continue;
        if (text_equal(option->name, name)) {
            reader->option = option;
            return true;
        }
        count[option->recent] += !is_alias(option, found[option->recent]);
        found[option->recent] = option;
    }
    size_t age = count[0] ? 0 : 1;
    if (count[age] == 0)
        return fail_unknown(reader->program, name, err);
    if (count[age] > 1)
        return fail_ambiguous(reader, name, err);
    reader->option = found[age];
    return true;
}

/* `joined` is the value attached to the option ("--mem=2G", "-c4"), or NULL. */
static bool take_value(struct option_reader *reader, const char *joined, struct error *err)
{
    const struct slurm_option *option = reader->option;
    reader->value = joined;
    if (joined && option->value < OPTIONAL_VALUE)
        return error_set(err, "--%s takes no value", option->name);
    if (joined || option->value <= OPTIONAL_VALUE)
        return true;
    if (!reader->words[reader->next])
        return error_set(err, "--%s needs a value", option->name);
    reader->value = reader->words[reader->next++];
    return true;
}

static bool read_long(struct option_reader *reader, const char *text, struct error *err)
{
    size_t length = strcspn(text, "=");
    AUTO_FREE char *name = text_slice(text, length);
    return find_by_name(reader, name, err) && reader->option &&
           take_value(reader, text[length] ? text + length + 1 : NULL, err);
}

static bool read_letter(struct option_reader *reader, struct error *err)
{
    char letter = *reader->letters++;
    const struct slurm_option *option = table_of(reader);
    while (option->name && (option->letter != letter || !(option->programs & reader->program)))
        option++;
    if (!option->name)
        return error_set(err, "there is no option -%c, as in '%s'", letter,
                         reader->words[reader->word]);
    reader->option = option;
    if (option->value < OPTIONAL_VALUE)
        return true;
    const char *joined = *reader->letters ? reader->letters : NULL;
    reader->letters = NULL;
    return take_value(reader, joined, err);
}

bool option_next(struct option_reader *reader, struct error *err)
{
    reader->option = NULL;
    reader->value = NULL;
    if (reader->letters && *reader->letters)
        return read_letter(reader, err);
    const char *word = reader->words ? reader->words[reader->next] : NULL;
    if (!word || word[0] != '-' || !word[1])
        return true;
    reader->word = reader->next++;
    if (word[1] == '-')
        return !word[2] || read_long(reader, word + 2, err);
    reader->letters = word + 1;
    return read_letter(reader, err);
}
