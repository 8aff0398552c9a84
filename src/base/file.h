/* Files, directories and paths. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* `AUTO_CLOSE int fd = open(...);` */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Closes `*fd` if it is open and sets it to -1. Leaves errno alone. */
void fd_close(int *fd);
/* Returns `*fd` and sets it to -1. */
int fd_take(int *fd);
bool fd_write_all(int fd, const void *data, size_t size);
/* Appends the rest of `fd`. More than `limit` bytes is an error with number EFBIG. */
bool fd_read_all(int fd, size_t limit, struct buffer *out, struct error *err);
/* Closes every descriptor from `first` up. */
void fd_close_from(int first);

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
/* The text of a small file such as those in /proc, or NULL. */
char *file_text(const char *path);
bool file_write(const char *path, const void *data, size_t size, mode_t mode, struct error *err);
/* A reader finds the old file or the new, and never part of one. */
bool file_replace(const char *path, const struct buffer *bytes, mode_t mode, struct error *err);
bool file_exists(const char *path);

/* Removes a UTF-8 byte order mark and turns CRLF into LF. */
void normalize_line_ends(struct buffer *text);

bool make_directories(const char *path, mode_t mode, struct error *err);
/* Makes the directory and checks that it is ours and that nobody else can enter it. */
bool make_private_directory(const char *path, struct error *err);
/* Adds the names in a directory, but for "." and "..". */
bool list_directory(const char *path, struct strings *names);
void remove_tree(const char *path);

/* `path` if it is absolute, and otherwise `path` under `directory`. */
char *path_join(const char *directory, const char *path);
char *path_directory(const char *path);
const char *path_base(const char *path);
/* Where this program is installed. */
char *path_of_program(void);
/* One of the files that are installed with it, in lib/gpulot/. NULL, with `err`, if missing. */
char *path_of_private_file(const char *name, struct error *err);
