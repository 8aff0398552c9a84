#include "compat/sbatch/notes.h"

enum {
    MOST_IGNORED_NAMES = 100 /* a site's own resources can have any number of names */
};

void note_ignored(struct sbatch_result *result, const char *prefix, const char *name)
{
    FOR_EACH(item, &result->ignored)
        if (text_equal(text_after(*item, prefix), name))
            return;
    if (result->ignored.count < MOST_IGNORED_NAMES)
        strings_take(&result->ignored, text_format("%s%s", prefix, name));
}

void note_remark(struct sbatch_result *result, enum remark kind, const char *pattern, ...)
{
    if (!(result->remarked & 1U << kind))
        strings_take(&result->remarks, FORMAT_ARGUMENTS(pattern));
    result->remarked |= 1U << kind;
}

void sbatch_notes(const struct sbatch_result *result, struct strings *notes)
{
    if (result->ignored.count) {
        AUTO_FREE char *list = strings_join(&result->ignored, ", ");
        strings_take(notes, text_format("ignored, having no meaning on this machine: %s", list));
    }
    strings_add_all(notes, result->remarks.items);
}

void sbatch_result_free(struct sbatch_result *result)
{
    strings_free(&result->ignored);
    strings_free(&result->remarks);
    *result = (struct sbatch_result){0};
}
