/* Finds the parts in which the lines of a `submit --from` file differ. A part is a word, or an
 * option together with the word after it. */
#pragma once

#include "core/job/values.h"

enum {
    MOST_COMPARED_PARTS = 128 /* the last of them is all the rest of the line */
};

/* Zeroed, it has seen no line. */
struct line_survey {
    int64_t lines;
    struct strings parts;                   /* of the first line */
    bool counts_differ;                     /* the lines do not all have as many parts */
    bool differs_here[MOST_COMPARED_PARTS]; /* some line has another part in this place */
    bool is_missing[MOST_COMPARED_PARTS];   /* some line has this part in no place */
};

void line_survey_add(struct line_survey *survey, const char *line);
/* Once all lines have been added: adds what sets one of them apart to `values`. */
void line_survey_describe(const struct line_survey *survey, const char *line,
                          struct job_values *values);
void line_survey_free(struct line_survey *survey);
