#include "cap/environment.h"

#include <string.h>

#include "cap/count.h"

#define PRELOAD_SEPARATORS ": "
#define BIND_SEPARATORS ","

/* Apptainer drops LD_PRELOAD and may hide the library and the count files, so it is told to set the
 * one and bind the others. It also reads Singularity's variables, and warns if the two differ.
 * These are arrays and not pointers, which would have to be relocated at every exec. */
typedef char container_variable[2][32];
static const container_variable container_preload = {"APPTAINERENV_LD_PRELOAD",
                                                     "SINGULARITYENV_LD_PRELOAD"};
static const container_variable container_lots = {"APPTAINERENV_" COUNT_VARIABLE,
                                                  "SINGULARITYENV_" COUNT_VARIABLE};
static const container_variable container_binds = {"APPTAINER_BIND", "SINGULARITY_BIND"};

static void put_bytes(struct env_changes *changes, const char *bytes, size_t size)
{
    if (size && changes->size + size <= changes->capacity)
        memcpy(changes->data + changes->size, bytes, size);
    changes->size += size;
}

static void put(struct env_changes *changes, const char *text)
{
    put_bytes(changes, text, strlen(text));
}

static void begin_assignment(struct env_changes *changes, const char *name)
{
    put(changes, name);
    put(changes, "=");
}

static void end_change(struct env_changes *changes)
{
    put_bytes(changes, "", 1);
}

const char *env_changes_next(const struct env_changes *changes, const char *change)
{
    size_t offset = change ? (size_t)(change - changes->data) + strlen(change) + 1 : 0;
    return offset < changes->size ? changes->data + offset : NULL;
}

const char *env_value(char *const env[], const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (; env && *env; env++)
        if (**env == *name && strncmp(*env, name, length) == 0 && (*env)[length] == '=')
            value = *env + length + 1;
    return value;
}

bool asks_for_no_preload(char *const env[])
{
    const char *value = env_value(env, NO_PRELOAD_VARIABLE);
    return value && *value && strcmp(value, "0") != 0;
}

void change_variable(struct env_changes *changes, char *const env[], const char *name,
                     const char *value)
{
    const char *old = env_value(env, name);
    if (old && value ? strcmp(old, value) == 0 : old == value)
        return;
    if (value)
        begin_assignment(changes, name);
    put(changes, value ? value : name);
    end_change(changes);
}

/* One entry of a list such as LD_PRELOAD. */
struct entry {
    const char *start;
    size_t length;
};

/* Moves to the next entry that is not empty. Begin with the list and a length of 0. */
static bool next_entry(struct entry *entry, const char *separators)
{
    if (!entry->start)
        return false;
    entry->start += entry->length;
    entry->start += strspn(entry->start, separators);
    entry->length = strcspn(entry->start, separators);
    return entry->length > 0;
}

static bool entry_is(struct entry entry, const char *text)
{
    return entry.length == strlen(text) && memcmp(entry.start, text, entry.length) == 0;
}

/* Whether the entry is some copy of the library, or a count file in `lots`, which may be NULL. */
static bool is_ours(struct entry entry, const char *lots)
{
    size_t name = strlen(CAP_LIBRARY);
    if (entry.length >= name && memcmp(entry.start + entry.length - name, CAP_LIBRARY, name) == 0)
        return true;
    for (char *rest = lots ? strdupa(lots) : NULL, *path; (path = count_next_path(&rest));)
        if (entry_is(entry, path))
            return true;
    return false;
}

struct entry_counts {
    size_t ours, users;
};

static struct entry_counts count_entries(const char *list, const char *separators, const char *lots)
{
    struct entry_counts counts = {0};
    for (struct entry entry = {list}; next_entry(&entry, separators);)
        ++*(is_ours(entry, lots) ? &counts.ours : &counts.users);
    return counts;
}

static void put_users_entries(struct env_changes *changes, const char *list, const char *separators,
                              const char *lots, bool first)
{
    for (struct entry entry = {list}; next_entry(&entry, separators);) {
        if (is_ours(entry, lots))
            continue;
        put_bytes(changes, separators, !first);
        put_bytes(changes, entry.start, entry.length);
        first = false;
    }
}

static void set_preload(struct env_changes *changes, const char *name, const char *library,
                        const char *users_list)
{
    begin_assignment(changes, name);
    put(changes, library);
    put_users_entries(changes, users_list, PRELOAD_SEPARATORS, NULL, false);
    end_change(changes);
}

void change_to_preload(struct env_changes *changes, char *const env[], const char *library)
{
    const char *list = env_value(env, "LD_PRELOAD");
    for (struct entry entry = {list}; next_entry(&entry, PRELOAD_SEPARATORS);)
        if (entry_is(entry, library))
            return;
    set_preload(changes, "LD_PRELOAD", library, list);
}

/* The value of whichever of the two variables has entries of the user's own. */
static const char *users_list(char *const env[], const container_variable names,
                              const char *separators, const char *lots)
{
    const char *list = env_value(env, names[0]);
    return count_entries(list, separators, lots).users ? list : env_value(env, names[1]);
}

/* A bad bind stops the container, so paths that the list cannot express are not bound. */
static bool can_bind(const char *library, const char *lots)
{
    const char *unwritable = ",:\"\n";
    for (char *rest = strdupa(lots), *path; (path = count_next_path(&rest));)
        if (strpbrk(path, unwritable))
            return false;
    return !strpbrk(library, unwritable);
}

static void set_binds(struct env_changes *changes, const char *name, const char *library,
                      const char *lots, const char *users_binds)
{
    begin_assignment(changes, name);
    for (char *rest = strdupa(lots), *path; (path = count_next_path(&rest));) {
        put(changes, path);
        put(changes, BIND_SEPARATORS);
    }
    put(changes, library);
    put_users_entries(changes, users_binds, BIND_SEPARATORS, lots, false);
    end_change(changes);
}

void change_to_preload_in_containers(struct env_changes *changes, char *const env[],
                                     const char *library, const char *lots)
{
    if (!can_bind(library, lots))
        return;
    const char *binds = users_list(env, container_binds, BIND_SEPARATORS, lots);
    const char *preloads = users_list(env, container_preload, PRELOAD_SEPARATORS, NULL);
    for (int i = 0; i < 2; i++) {
        set_binds(changes, container_binds[i], library, lots, binds);
        set_preload(changes, container_preload[i], library, preloads);
        change_variable(changes, env, container_lots[i], lots);
    }
}

/* A list that has nothing of ours stays as it was written. */
static void remove_our_entries(struct env_changes *changes, char *const env[], const char *name,
                               const char *separators, const char *lots)
{
    const char *list = env_value(env, name);
    struct entry_counts counts = count_entries(list, separators, lots);
    if (counts.ours && !counts.users) {
        change_variable(changes, env, name, NULL);
    } else if (counts.ours) {
        begin_assignment(changes, name);
        put_users_entries(changes, list, separators, lots, true);
        end_change(changes);
    }
}

void change_to_no_preload(struct env_changes *changes, char *const env[])
{
    const char *lots = env_value(env, COUNT_VARIABLE);
    remove_our_entries(changes, env, "LD_PRELOAD", PRELOAD_SEPARATORS, NULL);
    for (int i = 0; i < 2; i++) {
        remove_our_entries(changes, env, container_preload[i], PRELOAD_SEPARATORS, NULL);
        remove_our_entries(changes, env, container_binds[i], BIND_SEPARATORS, lots);
        change_variable(changes, env, container_lots[i], NULL);
    }
}
