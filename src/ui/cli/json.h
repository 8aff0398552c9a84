/* JSON on standard output. */
#pragma once

#include <jansson.h>

#include "queue/protocol/protocol.h"
#include "ui/report/json_text.h"

json_t *json_of_job(const struct job_view *job);

/* These print `value` and release it. */
void json_print(json_t *value);
/* An array is printed as it comes, an item a line. `*printed` starts at 0. */
void json_print_item(json_t *value, int64_t *printed);
void json_end_array(int64_t printed);
