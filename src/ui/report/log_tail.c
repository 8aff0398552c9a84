#include "ui/report/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
    TAIL_BYTES = 32 << 10,
    LONGEST_LINE_BYTES = 400
};

/* Returns NULL for a blank line or a line that the keeper wrote. */
static char *tidy_line(const char *at, const char *end)
{
    while (end > at && (end[-1] == '\r' || end[-1] == ' '))
        end--;
    const char *redrawn = memrchr(at, '\r', (size_t)(end - at));
    AUTO(buffer) line = {0};
    for (at = redrawn ? redrawn + 1 : at; at < end; at++) {
        bool in_character = (*at & 0xc0) == 0x80;
        if (line.size >= LONGEST_LINE_BYTES + (in_character ? 3U : 0U)) {
            buffer_add_text(&line, " ...");
            break;
        }
        size_t codes = at[0] == '\033' && at[1] == '[' ? 2 + strspn(at + 2, "0123456789;") : 0;
        if (codes && (at[codes] == 'm' || at[codes] == 'K'))
            at += codes;
        else if (*at == '\t' || !*at)
            buffer_add_text(&line, *at ? "    " : "\\x00");
        else
            buffer_add(&line, at, 1);
    }
    const char *text = or_empty(line.data);
    /* The keeper's line repeats the job's reason, which the report already shows. */
    return !text[strspn(text, " ")] || text_after(text, "gpulot: job ") ? NULL
                                                                        : text_printable(text);
}

void tail_split(const struct buffer *bytes, size_t most, struct strings *lines)
{
    AUTO(strings) backwards = {0};
    for (size_t end = bytes->size; end && backwards.count < most;) {
        const char *newline = memrchr(bytes->data, '\n', end);
        char *line = tidy_line(newline ? newline + 1 : bytes->data, bytes->data + end);
        if (line)
            strings_take(&backwards, line);
        end = newline ? (size_t)(newline - bytes->data) : 0;
    }
    for (size_t i = backwards.count; i--;)
        strings_add(lines, backwards.items[i]);
}

bool tail_read(const char *path, size_t most, struct strings *lines)
{
    struct stat status;
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO(buffer) bytes = {0};
    size_t size = (size_t)smaller(status.st_size, TAIL_BYTES);
    ssize_t got = pread(fd, buffer_reserve(&bytes, size), size, status.st_size - (off_t)size);
    if (got < 0)
        return false;
    bytes.size = (size_t)got;
    bytes.data[bytes.size] = '\0';
    tail_split(&bytes, most, lines);
    return true;
}

static bool looks_like_error(const char *line)
{
    static const char *const signs[] = {
        "error",  "exception",    "fatal",    "failed",    "panic",   "segmentation fault",
        "killed", "no such file", "aborted",  "not found", "cannot ", "out of memory",
        "denied", "assertion",    "no space",
    };
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strcasestr(line, signs[i]))
            return true;
    return false;
}

const char *tail_error_line(const struct strings *lines)
{
    for (size_t i = lines->count; i--;)
        if (looks_like_error(lines->items[i]))
            return lines->items[i];
    return lines->count ? lines->items[lines->count - 1] : NULL;
}
