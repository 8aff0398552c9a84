/* JSON on standard output. */
#pragma once

#include <jansson.h>

#include "queue/protocol/protocol.h"
#include "ui/report/json_text.h"

json_t *json_of_job(const struct job_view *job);
/* Those members of json_of_job() that belong to one attempt, and the attempt's number. */
json_t *json_of_attempt(const struct job_view *job);

/* Prints `value`, indented, and releases it. */
void json_print(json_t *value);
/* Like json_print(), but on one line, which it does not end. */
void json_print_inline(json_t *value);
/* Streams an array, one item on each line, and releases `value`. Start `*printed` at 0, and finish
 * with json_end_array(). */
void json_print_item(json_t *value, int64_t *printed);
void json_end_array(int64_t printed);
