#include "queue/store/integrity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define COUNT_SUFFIX "-count"
#define RESCUED_SUFFIX ".rescued"

enum {
    SMALLEST_PAGE_BYTES = 512
};

static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static bool check_not_rescued(const char *path, struct error *err)
{
    AUTO_FREE char *rescued = text_format("%s" RESCUED_SUFFIX, path);
    if (file_exists(path) || !file_exists(rescued))
        return true;
    AUTO_FREE char *from = text_shell_word(rescued);
    AUTO_FREE char *to = text_shell_word(path);
    AUTO_FREE char *pattern = text_format("%s*", to);
    return error_set(err,
                     "the store %s was removed, and its daemon saved a copy. To go on with it: "
                     "rm -f %s-wal; mv %s %s. To begin an empty queue: rm %s",
                     path, to, from, to, pattern);
}

static bool read_count(const char *path, int64_t *commits, struct error *err)
{
    AUTO(buffer) text = {0};
    AUTO(error) problem = {0};
    if (!file_read(path, (size_t)1 << 20, &text, &problem))
        return problem.number == ENOENT || error_set(err, "%s", problem.message);
    AUTO_FREE char *number = text_trimmed(or_empty(text.data));
    text_to_integer(number, 0, INT64_MAX, commits);
    return true;
}

bool store_open_checked(struct store *store, const char *state, struct error *err)
{
    AUTO_FREE char *path = path_join(state, STORE_FILE);
    AUTO_FREE char *log = text_format("%s-wal", path);
    AUTO_FREE char *count = text_format("%s" COUNT_SUFFIX, path);
    int64_t counted = 0;
    if (!make_private_directory(state, err) || !check_not_rescued(path, err) ||
        !read_count(count, &counted, err))
        return false;
    if (size_of(path) < SMALLEST_PAGE_BYTES && (counted || size_of(log)))
        return store_damage_error(path, file_exists(path) ? "it is empty" : "it is missing", err);
    if (!store_open(store, path, err))
        return false;
    if (store->commits < counted) {
        AUTO_FREE char *quoted = text_shell_word(count);
        AUTO_FREE char *why = text_format("it has lost the last %" PRId64 " of its %" PRId64
                                          " changes (to go on without them, "
                                          "which may forget jobs or run some again: rm %s)",
                                          counted - store->commits, counted, quoted);
        return store_damage_error(path, why, &store->failure) ||
               error_set(err, "%s", store->failure.message);
    }
    store->count_fd = open(count, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (store->count_fd < 0)
        return error_system(err, "cannot write %s", count);
    /* Only now, since a large migration writes to the log before it commits. */
    store_migrate(store);
    return store_commit(store, err);
}

void store_save_copy(struct store *store)
{
    AUTO_FREE char *rescued = text_format("%s" RESCUED_SUFFIX, store->path);
    sqlite3 *copy = NULL;
    unlink(rescued);
    bool opened = sqlite3_open(rescued, &copy) == SQLITE_OK;
    sqlite3_backup *backup = opened ? sqlite3_backup_init(copy, "main", store->db, "main") : NULL;
    bool saved = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    sqlite3_backup_finish(backup);
    sqlite3_close(copy);
    if (!saved)
        unlink(rescued);
}
