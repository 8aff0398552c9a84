/* --where, which selects jobs by their parameters for every command that takes ids. */

#include "ui/cli/commands.h"

const struct flag where_flags[] = {
    {"where", "NAME=VALUE", "only jobs whose parameter has this value; may be repeated"},
    {0},
};

bool names_jobs(const struct arguments *arguments)
{
    return arguments->operands.count || argument(arguments, "where");
}

static bool refuse_unmatched(const struct strings *where, const struct strings *known,
                             struct error *err)
{
    AUTO_FREE char *names = strings_join(known, ", ");
    bool has_list = false;
    FOR_EACH(condition, where) {
        AUTO_FREE char *name = param_name(*condition);
        if (!strings_contain(known, name))
            return error_set(err, "--where: no job has a parameter '%s'%s%s", name,
                             known->count ? "; these jobs have " : "", names);
        has_list |= strchr(param_value(*condition), ',') != NULL;
    }
    AUTO_FREE char *conditions = strings_join(where, " ");
    return error_set(err, "no job has %s; %s", conditions,
                     has_list ? "for several values, repeat --where"
                              : "values are compared as text, as `gpulot queue --all` shows them");
}

bool select_where(const struct arguments *arguments, struct client *client,
                  struct question *question, struct error *err)
{
    AUTO(strings) where = {0};
    FOR_EACH(given, arguments) {
        if (given->flag != where_flags)
            continue;
        if (*given->value == '=' || !strchr(given->value, '='))
            return error_set(err, "--where takes NAME=VALUE, such as lr=1e-3, and not '%s'",
                             given->value);
        strings_add(&where, given->value);
    }
    if (!where.count)
        return true;
    struct question find = {
        .verb = ASK_WHERE,
        .where = where,
        .ids = question->ids,
        .selectors = question->selectors,
        .latest_of_name = question->latest_of_name,
        .for_wait = question->for_wait,
        .awaits_any = question->awaits_any,
        .shells = question->shells,
    };
    AUTO(answer) found = {0};
    if (!client_ask(client, &find, &found, err))
        return false;
    if (!found.ids.count && !question->awaits_any)
        return refuse_unmatched(&where, &found.param_names, err);
    strings_free(&question->selectors);
    id_ranges_free(&question->ids);
    question->ids = found.ids;
    found.ids = (struct id_ranges){0};
    return true;
}
