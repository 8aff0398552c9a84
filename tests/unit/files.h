/* Made-up files for code that reads the machine's. */
#pragma once

#include "base/file.h"
#include "unit.h"

static inline void put(const char *directory, const char *name, const char *text)
{
    AUTO(error) err = {0};
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_FREE char *parent = path_directory(path);
    assert_true(make_directories(parent, 0700, &err));
    assert_true(file_write(path, text, strlen(text), 0600, &err));
}
