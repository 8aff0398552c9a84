/* Slurm's file name patterns. */

#include <inttypes.h>

#include "core/script/script.h"

enum {
    WIDEST_NUMBER = 10
};

/* What Slurm prints for %a outside an array. */
#define NO_ARRAY_INDEX INT64_C(4294967294)

struct place {
    const struct job_identity *job;
    int64_t step, task;
};

static int64_t number_for(char letter, const struct place *place)
{
    const struct job_identity *job = place->job;
    int64_t index = job->array_id ? job->array_index : NO_ARRAY_INDEX;
    switch (letter) {
    case 'A':
        return job->array_id ? job->array_id : job->id;
    case 'a':
        return index;
    case 'b':
        return index % 10;
    case 'J':
    case 'j':
    case 'S':
        return job->id;
    case 'n':
        return 0;
    case 'r':
        return larger(0, job->attempt - 1);
    case 's':
        return place->step;
    case 't':
        return place->task;
    default:
        return -1;
    }
}

static const char *text_for(char letter, const struct place *place)
{
    switch (letter) {
    case 'N':
        return or_empty(place->job->host);
    case 's':
        return "batch";
    case 'u':
        return or_empty(place->job->user);
    case 'x':
        return or_empty(place->job->name);
    default:
        return NULL;
    }
}

/* Expands the field at `at`, which follows a '%'. Returns the text after the field. */
static const char *add_field(const char *at, const struct place *place, struct buffer *name)
{
    if (*at == '%') {
        buffer_add_text(name, "%");
        return at + 1;
    }
    int width = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        width = (int)smaller(width * 10 + (*at - '0'), WIDEST_NUMBER);
    int64_t number = number_for(*at, place);
    const char *text = text_for(*at, place);
    if (number < 0 && !text) {
        buffer_add(name, at - 1, 1); /* Slurm keeps just the character before an unknown letter */
        return at;
    }
    if (number < 0)
        buffer_add_text(name, text);
    else
        buffer_printf(name, "%0*" PRId64, width, number);
    if (*at == 'J' && place->step != BATCH_STEP)
        buffer_printf(name, ".%" PRId64, place->step);
    return at + 1;
}

char *sbatch_step_file_name(const char *pattern, const struct job_identity *job, int64_t step,
                            int64_t task)
{
    struct place place = {job, step, task};
    struct buffer name = {0};
    bool literal = strchr(pattern, '\\'); /* one backslash anywhere turns every field off */
    for (const char *at = pattern; *at;) {
        if (*at == '%' && !literal) {
            at = add_field(at + 1, &place, &name);
            continue;
        }
        at += *at == '\\';
        if (*at)
            buffer_add(&name, at++, 1);
    }
    return buffer_take(&name);
}

char *sbatch_file_name(const char *pattern, const struct job_identity *job)
{
    return sbatch_step_file_name(pattern, job, BATCH_STEP, 0);
}
