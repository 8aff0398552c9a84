#include "base/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum {
    ESCAPE = 0x1b,
    LONGEST_SEQUENCE = 64,
    LARGEST_SIZE = 2000
};

/* The length of the ESC [ ... sequence at `at`: 0 if there is none, more than `size` if it may be
 * cut short. */
static size_t sequence_length(const unsigned char *at, size_t size)
{
    if (at[0] != ESCAPE || (size > 1 && at[1] != '['))
        return 0;
    size_t length = 2;
    while (length < size && length < LONGEST_SEQUENCE && at[length] >= ' ' && at[length] < '@')
        length++;
    return length >= size || (at[length] >= '@' && at[length] <= '~') ? length + 1 : 0;
}

/* The length of the UTF-8 character at `at`; more than `size` if it may be cut short. */
static size_t character_length(const unsigned char *at, size_t size)
{
    size_t most = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 1, length = 1;
    while (length < most && length < size && (at[length] & 0xc0) == 0x80)
        length++;
    return length == size ? most : length;
}

static bool is_plain(unsigned char byte)
{
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

size_t terminal_sanitize(const char *data, size_t size, bool is_end, struct buffer *out)
{
    size_t taken = 0;
    while (taken < size) {
        const unsigned char *at = (const unsigned char *)data + taken;
        size_t left = size - taken, length = 0;
        while (length < left && is_plain(at[length]))
            length++;
        if (length) {
            buffer_add(out, at, length);
            taken += length;
            continue;
        }
        size_t sequence = sequence_length(at, left);
        length = character_length(at, left);
        if (!is_end && (sequence > left || length > left))
            break;
        if (sequence && sequence <= left) {
            taken += sequence;
            continue;
        }
        length = length > left ? left : length;
        AUTO_FREE char *character = text_slice(data + taken, length);
        AUTO_FREE char *printable = text_printable(character);
        buffer_add_text(out, *at ? printable : "\\x00");
        taken += length;
    }
    return taken;
}

int step_over_character(const char **text)
{
    const unsigned char *at = (const unsigned char *)*text;
    int length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 1;
    uint32_t code = length == 1 ? at[0] : at[0] & (0xffU >> (length + 1));
    for (int i = 1; i < length; i++)
        code = code << 6 | (at[i] & 0x3fU);
    *text += length;
    return wcwidth((wchar_t)code);
}

int columns_of(const char *text)
{
    int columns = 0;
    while (*text)
        columns += abs(step_over_character(&text));
    return columns;
}

bool terminal_adopt_locale(void)
{
    /* ssh passes on the names of locales that the server may not have. */
    if (!setlocale(LC_CTYPE, "")) {
        const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"}, *name = "";
        for (size_t i = 0; i < COUNT(variables) && !*name; i++)
            name = or_empty(getenv(variables[i]));
        if (strcasestr(name, "UTF-8") || strcasestr(name, "UTF8"))
            setlocale(LC_CTYPE, "C.UTF-8");
    }
    return text_equal(nl_langinfo(CODESET), "UTF-8");
}

static int size_or_variable(int size, const char *name)
{
    int64_t value = size;
    if (!size)
        text_to_integer(getenv(name), 1, INT32_MAX, &value);
    return (int)smaller(value, LARGEST_SIZE);
}

struct terminal_size terminal_size(void)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return (struct terminal_size){size_or_variable(window.ws_col, "COLUMNS"),
                                  size_or_variable(window.ws_row, "LINES")};
}
