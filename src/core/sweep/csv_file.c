#include "core/sweep/csv_file.h"

#include <csv.h>
#include <iconv.h>
#include <inttypes.h>

#include "base/file.h"

#define SEPARATORS ",;\t|"

enum {
    MOST_TITLE_LINES = 20,
    MOST_CELLS_A_ROW = 16384 /* a spreadsheet's width, since empty cells may pad a row */
};

static bool convert_utf16(const struct buffer *bytes, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t unread = bytes->size, room = 2 * bytes->size;
    char *from = bytes->data, *to = buffer_reserve(text, room);
    bool converted = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *to = '\0';
    text->size = (size_t)(to - text->data);
    return converted;
}

/* Makes `text` UTF-8 in which every line ends in LF. */
static bool decode(const struct buffer *bytes, struct buffer *text, struct error *err)
{
    const char *start = or_empty(bytes->data);
    bool is_utf16 = text_after(start, "\xff\xfe") || text_after(start, "\xfe\xff");
    if (!is_utf16)
        buffer_add(text, start, bytes->size);
    bool is_text = (!is_utf16 || convert_utf16(bytes, text)) && strlen(text->data) == text->size;
    AUTO_FREE char *valid = is_text ? text_utf8(text->data) : NULL;
    if (!valid || !text_equal(valid, text->data))
        return error_set(err, "it is not text in UTF-8 or UTF-16; save it as \"CSV UTF-8\"");
    buffer_add_text(text, strchr(text->data, '\r') && !strchr(text->data, '\n') ? "\r" : "\n");
    normalize_line_ends(text);
    for (char *at = text->data; (at = strchr(at, '\r'));)
        *at = '\n';
    return true;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

struct row {
    struct strings cells;
    size_t filled; /* how many of them are not empty */
    size_t width;  /* up to the last of those */
    bool has_ended;
};

static void row_free(struct row *row)
{
    strings_free(&row->cells);
}

static void add_cell(void *data, size_t size, void *context)
{
    struct row *row = context;
    if (row->cells.count == MOST_CELLS_A_ROW)
        return;
    strings_take(&row->cells, size ? text_slice(data, size) : text_copy(""));
    row->filled += size > 0;
    row->width = size ? row->cells.count : row->width;
}

static void end_row(int terminator, void *row)
{
    (void)terminator;
    ((struct row *)row)->has_ended = true;
}

/* Reads the row at `*at` into a zeroed `row`, and moves `*at` past it. A quoted cell may have
 * several lines. Returns false if its quotes are wrong. */
static bool read_row(const char **at, char separator, struct row *row)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, 4096);
    for (bool is_valid = true; is_valid && **at && !row->has_ended; *at = next_line(*at)) {
        size_t size = (size_t)(next_line(*at) - *at);
        is_valid = csv_parse(&parser, *at, size, add_cell, end_row, row) == size;
    }
    csv_free(&parser);
    return row->has_ended;
}

static size_t count_used_names(const struct row *row, const char *usage)
{
    size_t used = 0;
    for (size_t i = 0; i < row->width && i < MOST_PARAMS; i++) {
        AUTO_FREE char *placeholder = text_format("{%s}", row->cells.items[i]);
        AUTO_FREE char *variable = param_variable(row->cells.items[i], false);
        used +=
            *row->cells.items[i] && (strcasestr(usage, placeholder) || strcasestr(usage, variable));
    }
    return used;
}

struct header {
    const char *line;
    char separator;
    size_t filled, used;
};

/* Takes the line as a header, with the separator that gives it the most names. */
static struct header weigh_line(const char *line, const char *separators, const char *usage)
{
    struct header best = {line, *separators};
    size_t most_cells = 0;
    for (; *separators; separators++) {
        AUTO(row) row = {0};
        const char *at = line;
        if (read_row(&at, *separators, &row) && row.cells.count > most_cells) {
            most_cells = row.cells.count;
            best = (struct header){line, *separators, row.filled, count_used_names(&row, usage)};
        }
    }
    if (!most_cells && line[strspn(line, " \t")] != '\n') /* reading it will report its quotes */
        best.filled = 1;
    return best;
}

/* The header is the first line that is not empty, unless the jobs use none of its names and do use
 * some on a later line. Its `line` is NULL if all are empty. */
static struct header find_header(const char *line, const char *usage)
{
    char declared[2] = "";
    const char *hint = text_after(line + (*line == '"'), "sep="); /* Excel's own convention */
    if (hint && *hint && strchr("\"\n", hint[1])) {
        declared[0] = *hint;
        line = next_line(line);
    }
    struct header best = {0};
    for (int tried = 0; *line && tried < MOST_TITLE_LINES; line = next_line(line)) {
        struct header header = weigh_line(line, *declared ? declared : SEPARATORS, usage);
        if (header.used)
            return header;
        if (header.filled && !tried++)
            best = header;
    }
    return best;
}

static bool is_whole_number(const char *text)
{
    return !text[strspn(text, "0123456789")];
}

static bool repeats_header(const struct row *row, const struct row *header)
{
    bool same = row->width == header->width && header->filled > 1;
    for (size_t i = 0; same && i < row->width; i++)
        same = text_equal(row->cells.items[i], header->cells.items[i]);
    return same;
}

static bool add_row(struct axis *axis, const struct row *header, const struct row *row,
                    struct error *err)
{
    if (row->width > header->width || row->cells.count < header->width)
        return error_set(err, "the row has %zu cell%s, but the header has %zu%s", row->cells.count,
                         plural((int64_t)row->cells.count), header->width,
                         row->width > header->width
                             ? "; put a value that has the separator in it between double quotes, "
                               "and remove any title above the header"
                             : "");
    for (size_t i = 0; i < header->width; i++) {
        const char *value = row->cells.items[i];
        /* pandas and R number the rows in a first column without a name. */
        if (*header->cells.items[i])
            strings_add(&axis->cells, value);
        else if (*value && (i > 0 || !is_whole_number(value)))
            return error_set(err, "column %zu has a value, but no name in the header", i + 1);
    }
    axis->rows++;
    return true;
}

/* Where some rows begin in the text. */
struct row_marks {
    const char *faulty;     /* after a failure */
    const char *incomplete; /* the first that has an empty value, or NULL */
};

static bool read_rows(const struct header *found, int64_t most_rows, struct axis *axis,
                      struct row_marks *marks, struct error *err)
{
    AUTO(row) header = {0};
    for (const char *at = found->line; *at;) {
        AUTO(row) row = {0};
        marks->faulty = at;
        if (!read_row(&at, found->separator, at == found->line ? &header : &row))
            return error_set(err, "a double quote is stray or never closed; a value that has one "
                                  "goes between double quotes, with its own written twice");
        if (!row.filled || repeats_header(&row, &header))
            continue;
        if (axis->rows == most_rows)
            return error_set(err, "one submit takes at most %" PRId64 " jobs; do it in parts",
                             most_rows);
        if (!add_row(axis, &header, &row, err))
            return false;
        for (size_t i = 0; i < header.width && !marks->incomplete; i++)
            if (*header.cells.items[i] && !*row.cells.items[i])
                marks->incomplete = marks->faulty;
    }
    FOR_EACH(name, &header.cells)
        if (!text_equal(*name, ""))
            strings_add(&axis->names, *name);
    marks->faulty = found->line;
    return axis->rows ||
           error_set(err,
                     "there is no row below this line, which is taken for the parameters' names");
}

static int64_t line_number(const char *text, const char *line)
{
    int64_t number = 1;
    for (; text < line; text = next_line(text))
        number++;
    return number;
}

bool param_grid_add_csv(struct param_grid *grid, const struct csv_input *input, struct error *err)
{
    AUTO(buffer) text = {0};
    AUTO(axis) axis = {0};
    if (!decode(input->bytes, &text, err))
        return error_context(err, "%s", input->path);
    struct header header = find_header(or_empty(text.data), input->usage);
    if (!header.line)
        return error_set(err, "%s is empty", input->path);
    struct row_marks marks = {header.line};
    if (!read_rows(&header, input->most_rows, &axis, &marks, err) ||
        !param_grid_add_axis(grid, &axis, err))
        return error_context(err, "%s:%" PRId64, input->path,
                             line_number(or_empty(text.data), marks.faulty));
    /* It may be a row of totals or of units. */
    if (marks.incomplete && input->notes)
        strings_take(input->notes,
                     text_format("%s:%" PRId64
                                 ": a cell is empty, so the row's job gets an empty value",
                                 input->path, line_number(or_empty(text.data), marks.incomplete)));
    return true;
}
