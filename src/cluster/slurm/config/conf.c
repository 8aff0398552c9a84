#include "cluster/slurm/config/conf.h"

#include <ctype.h>
#include <strings.h>

#include "base/file.h"

#define SPACES " \t\r\v\f"

/* Appends a line up to its comment. Returns whether a backslash continues it. */
static bool add_piece(struct buffer *line, const char *piece)
{
    for (const char *c = piece; *c && *c != '#'; c++) {
        if (*c == '\\') {
            const char *next = c + 1 + strspn(c + 1, SPACES);
            if (!*next || (*next == '#' && next > c + 1))
                return true;
            c++;
        }
        buffer_add(line, c, 1);
    }
    return false;
}

bool conf_read_lines(const char *path, struct strings *lines, struct strings *files_with_bom,
                     struct error *err)
{
    AUTO(buffer) text = {0};
    if (!file_read(path, LARGEST_CONF_BYTES, &text, err))
        return false;
    if (text.size && memchr(text.data, '\0', text.size))
        return error_set(err, "%s is not plain text; save it as UTF-8", path);
    if (text_after(or_empty(text.data), "\xef\xbb\xbf"))
        strings_add(files_with_bom, path);
    normalize_line_ends(&text);
    for (char *rest = text.data; rest;) {
        struct buffer line = {0};
        size_t pieces = 1;
        while (add_piece(&line, strsep(&rest, "\n")) && rest)
            pieces++;
        while (pieces--)
            strings_take(lines, buffer_take(&line));
    }
    return true;
}

static bool read_pairs(const char *text, struct conf_line *line, struct error *err)
{
    const char *carriage_return = strchr(text, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, SPACES)])
        return error_set(err, "lines end in CR alone, which Slurm cannot read; save it with LF");
    if (strstr(text, "\xc2\xa0") && !strchr(text, '"'))
        return error_set(err, "it has a no-break space, which Slurm cannot read; type a space");
    while (*(text += strspn(text, SPACES))) {
        size_t key_length = strcspn(text, SPACES "=");
        const char *value = text + key_length + strspn(text + key_length, SPACES);
        if (!key_length || *value != '=')
            return error_set(err, "'%.*s' is not of the form KEY=VALUE",
                             (int)smaller((int64_t)strcspn(text, SPACES), 60), text);
        value += 1 + strspn(value + 1, SPACES);
        bool quoted = *value == '"' && strchr(value + 1, '"');
        size_t length = strcspn(value + quoted, quoted ? "\"" : SPACES);
        strings_take(&line->keys, text_slice(text, key_length));
        strings_take(&line->values, text_slice(value + quoted, length));
        text = value + length + (quoted ? 2 : 0);
    }
    return true;
}

/* The file that a line includes, or NULL. %c in its name stands for the cluster's name. */
static char *included_path(const struct conf *conf, const char *path, const char *text)
{
    AUTO(strings) words = {0};
    if (strncasecmp(text + strspn(text, SPACES), "include", strlen("include")) == 0)
        strings_split(&words, text, SPACES);
    if (words.count != 2 || strcasecmp(words.items[0], "include") != 0)
        return NULL;
    AUTO(buffer) name = {0};
    for (const char *c = words.items[1]; *c; c++) {
        const char *cluster = text_after(c, "%c") ? conf_value(conf, "ClusterName") : NULL;
        if (!cluster)
            buffer_add(&name, c, 1);
        else
            c++;
        for (; cluster && *cluster; cluster++)
            buffer_printf(&name, "%c", tolower((unsigned char)*cluster));
    }
    AUTO_FREE char *directory = path_directory(path);
    return path_join(directory, or_empty(name.data));
}

static bool read_at_depth(struct conf *conf, const char *path, int depth, struct error *err)
{
    if (depth > DEEPEST_INCLUDE || ++conf->files > MOST_INCLUDES)
        return error_set(err, "too many files are included; does %s include itself?", path);
    AUTO(strings) lines = {0};
    if (!conf_read_lines(path, &lines, &conf->files_with_bom, err))
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *text = lines.items[i];
        if (!text[strspn(text, SPACES)])
            continue;
        AUTO_FREE char *included = included_path(conf, path, text);
        struct conf_line *line = included ? NULL : LIST_ADD(conf);
        if (line)
            line->place = text_format("%s:%zu", path, i + 1);
        if (line ? read_pairs(text, line, err) : read_at_depth(conf, included, depth + 1, err))
            continue;
        /* Name only one location. Clear ENOENT, since only the outermost file may be missing. */
        if (line || err->number)
            error_context(err, "%s:%zu", path, i + 1);
        err->number = 0;
        return false;
    }
    return true;
}

bool conf_read(struct conf *conf, const char *path, struct error *err)
{
    return read_at_depth(conf, path, 0, err);
}

void conf_free(struct conf *conf)
{
    FOR_EACH(line, conf) {
        free(line->place);
        strings_free(&line->keys);
        strings_free(&line->values);
    }
    free(conf->items);
    strings_free(&conf->files_with_bom);
    *conf = (struct conf){0};
}

const char *conf_line_value(const struct conf_line *line, const char *key)
{
    for (size_t i = line->keys.count; i-- > 0;)
        if (strcasecmp(line->keys.items[i], key) == 0)
            return line->values.items[i];
    return NULL;
}

const char *conf_value(const struct conf *conf, const char *key)
{
    for (size_t i = conf->count; i-- > 0;) {
        /* A partition has some keys that the cluster has too. */
        const char *value = conf_line_value(&conf->items[i], key);
        if (value && !conf_line_starts(&conf->items[i], "PartitionName"))
            return value;
    }
    return NULL;
}

bool conf_line_starts(const struct conf_line *line, const char *key)
{
    return line->keys.count && strcasecmp(line->keys.items[0], key) == 0;
}

bool conf_lists(const struct conf *conf, const char *key, const char *word)
{
    AUTO(strings) entries = {0};
    strings_split(&entries, or_empty(conf_value(conf, key)), ",/" SPACES);
    FOR_EACH(entry, &entries)
        if (strcasecmp(*entry, word) == 0)
            return true;
    return false;
}
