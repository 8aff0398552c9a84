#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static bool replace(struct error *err, char *message, int number)
{
    free(err->message);
    err->message = message;
    err->number = number;
    return false;
}

bool error_set(struct error *err, const char *pattern, ...)
{
    return replace(err, FORMAT_ARGUMENTS(pattern), 0);
}

bool error_system(struct error *err, const char *pattern, ...)
{
    int number = errno;
    AUTO_FREE char *what = FORMAT_ARGUMENTS(pattern);
    return replace(err, text_format("%s: %s", what, strerror(number)), number);
}

bool error_context(struct error *err, const char *pattern, ...)
{
    AUTO_FREE char *context = FORMAT_ARGUMENTS(pattern);
    return replace(err, text_format("%s: %s", context, or_empty(err->message)), err->number);
}

void error_free(struct error *err)
{
    replace(err, NULL, 0);
}

int status_after_flush(int status, struct error *err)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || status != EXIT_SUCCESS)
        return status;
    error_system(err, "cannot write the output");
    return EXIT_FAILURE;
}

bool is_shortage(int number)
{
    return number == EMFILE || number == ENFILE || number == ENOMEM;
}

void say(const char *pattern, ...)
{
    AUTO_FREE char *message = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *safe = text_printable(message);
    fprintf(stderr, "gpulot: %s\n", safe);
}
