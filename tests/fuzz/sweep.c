/* Any bytes, as a CSV file or a list of values, give sound points or an error. As shell text, they
 * never get a value written into them. */

#include "core/sweep/csv_file.h"
#include "core/sweep/fill.h"
#include "core/sweep/line_differences.h"
#include "fuzz.h"

static void check_points(struct param_grid *grid)
{
    if (param_grid_size(grid) > 100)
        return;
    param_grid_expand(grid);
    for (int64_t i = 0; i < (int64_t)param_grid_size(grid); i++) {
        AUTO(job_values) values = {0};
        AUTO(error) err = {0};
        param_grid_point(grid, i, &values);
        require(values.params.count == grid->names.count && job_values_check(&values, &err));
    }
}

static void check_shell_text(char *text)
{
    AUTO(job_spec) spec = {0};
    AUTO(error) err = {0};
    bool used[MOST_PARAMS] = {0};
    strings_add_all(&spec.argv, (char *[]){"sh", "-c", text, NULL});
    strings_add(&spec.values.params, "v=\x01");
    if (spec_fill_params(&spec, used, &err))
        require(used[0] ? strchr(text, 1) || !strchr(spec.argv.items[2], 1)
                        : text_equal(text, spec.argv.items[2]));
    else
        require(err.message);
}

static void check_lines(const char *text)
{
    AUTO(strings) lines = {0};
    AUTO(line_survey) survey = {0};
    strings_split(&lines, text, "\n");
    FOR_EACH(line, &lines)
        line_survey_add(&survey, *line);
    FOR_EACH(line, &lines) {
        AUTO(job_values) values = {0};
        AUTO(error) err = {0};
        line_survey_describe(&survey, *line, &values);
        require(job_values_check(&values, &err));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buffer) bytes = {0};
    AUTO(param_grid) file = {0};
    AUTO(param_grid) list = {0};
    AUTO(error) err = {0};
    buffer_add(&bytes, size ? (const char *)data : "", size);
    if (param_grid_add_csv(&file, &(struct csv_input){"f", &bytes, "{v}", 50}, &err))
        check_points(&file);
    else
        require(err.message);
    if (param_grid_add_list(&list, bytes.data, &err))
        check_points(&list);
    check_shell_text(bytes.data);
    check_lines(bytes.data);
    return 0;
}
