/* --dependency: conditions joined by ',' (all of them) or by '?' (any one). */

#include <inttypes.h>
#include <strings.h>

#include "compat/sbatch/values.h"
#include "core/job/selector.h"

static const struct {
    const char *name;
    enum dependency_kind kind;
} kinds[] = {
    {"after", AFTER_START},
    {"afterany", AFTER_ANY},
    {"afterok", AFTER_OK},
    {"afternotok", AFTER_NOT_OK},
    {"aftercorr", AFTER_CORRESPONDING},
    {"afterburstbuffer", AFTER_ANY},
};

/* "12", "12_3", "12_*" or "12_[1-3]", then perhaps "+MINUTES". */
static bool add_job(char *text, enum dependency_kind kind, struct dependencies *after)
{
    const char *job = strsep(&text, "+");
    int64_t id, minutes = 0;
    if (text && !text_to_integer(text, 1, INT32_MAX, &minutes))
        return false;
    bool plain = text_to_integer(job, 1, INT64_MAX - 1, &id);
    enum selector_kind selects = selector_parse(job).kind;
    if (!plain && selects != SELECT_TASKS && selects != SELECT_ARRAY)
        return false;
    *LIST_ADD(after) = (struct dependency){
        .kind = kind,
        .jobs = plain ? text_format("%" PRId64 "_*", id) : text_copy(job),
        .delay_seconds = kind == AFTER_START ? minutes * 60 : 0,
    };
    return true;
}

static bool add_condition(char *text, struct dependencies *after)
{
    if (strcasecmp(text, "singleton") == 0) {
        *LIST_ADD(after) = (struct dependency){.kind = AFTER_SAME_NAME};
        return true;
    }
    if (!strchr(text, ':'))
        return add_job(text, AFTER_ANY, after);
    const char *name = strsep(&text, ":");
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (strcasecmp(name, kinds[i].name) != 0)
            continue;
        while (text)
            if (!add_job(strsep(&text, ":"), kinds[i].kind, after))
                return false;
        return true;
    }
    return false;
}

bool parse_dependencies(const char *text, struct job_spec *spec, struct error *err)
{
    if (!*text || text_equal(text, "0"))
        return true;
    spec->after_any_one = strchr(text, '?') != NULL;
    if (spec->after_any_one && (strchr(text, ',') || spec->after.count))
        return error_set(err, "'%s' mixes any-of (?) with all-of (a comma or --after); use one",
                         text);
    AUTO_FREE char *copy = text_copy(text);
    for (char *rest = copy; rest;)
        if (!add_condition(strsep(&rest, ",?"), &spec->after))
            return error_set(err,
                             "'%s' is not a dependency; write it like afterok:12, "
                             "afterany:12:13 or singleton",
                             text);
    return true;
}

char *describe_dependency(const struct dependency *dependency)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (kinds[i].kind != dependency->kind)
            continue;
        const char *jobs = or_empty(dependency->jobs);
        int64_t minutes = dependency->delay_seconds / 60;
        return minutes ? text_format("%s:%s+%" PRId64, kinds[i].name, jobs, minutes)
                       : text_format("%s:%s", kinds[i].name, jobs);
    }
    return text_copy("singleton");
}
