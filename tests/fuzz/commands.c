/* Any bytes, as a format, a list of states or a list of ids for Slurm's commands, give an error or
 * something that can be printed. */

#include "compat/commands/account_table.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"
#include "compat/commands/sacct_columns.h"
#include "compat/commands/squeue_columns.h"
#include "fuzz.h"

static void check_columns(const struct columns *columns)
{
    const struct job_view job = {.id = 1, .name = "job", .state = JOB_RUNNING};
    const struct job_row row = {&job, 1, &(struct row_format){"user", "host"}};
    FOR_EACH(column, columns) {
        require(column->kind->name && column->width >= 0 && column->width <= 4096);
        require(column->kind->fixed || column->kind->fact != FACT_FIXED);
        free(job_fact(&row, column->kind->fact));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_slice((const char *)data, size);
    AUTO(error) err = {0};
    AUTO(columns) lettered = {0};
    AUTO(columns) named = {0};
    AUTO(account_table) table = {.parsable = size % 2 ? 'P' : 0};
    AUTO(selection) selection = {0};
    if (columns_by_letter(squeue_columns, text, &lettered, &err))
        check_columns(&lettered);
    if (columns_by_name(squeue_columns, text, &named, &err))
        check_columns(&named);
    if (account_table_prepare(&table, sacct_columns, text, &err))
        check_columns(&table.columns);
    select_states(&selection, text, &err);
    require(!select_ids(&selection, text, &err) || selection.ids.count);
    return 0;
}
