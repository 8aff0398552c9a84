#include "queue/daemon/where.h"

#include "base/env.h"
#include "queue/daemon/find.h"
#include "queue/daemon/wait_scope.h"

enum {
    MOST_CONDITIONS = 1000,
    MOST_PARAM_NAMES = 1000
};

static bool meets(const struct strings *params, const struct strings *where)
{
    FOR_EACH(condition, where) {
        AUTO_FREE char *name = param_name(*condition);
        const char *value = env_get(params, name);
        AUTO_FREE char *param = value ? text_format("%s=%s", name, value) : NULL;
        if (!param || !strings_contain(where, param))
            return false;
    }
    return true;
}

/* Also notes the names of the spec's parameters in the answer. */
static bool spec_matches(struct store *store, int64_t spec, const struct question *question,
                         struct answer *answer)
{
    AUTO(job_values) values = {0};
    job_values_load(store, spec, &values);
    struct strings *names = &answer->param_names;
    FOR_EACH(param, &values.params) {
        AUTO_FREE char *name = param_name(*param);
        if (names->count < MOST_PARAM_NAMES && !strings_contain(names, name))
            strings_add(names, name);
    }
    return values.params.count && meets(&values.params, &question->where);
}

static void add_matches(struct store *store, const struct question *question,
                        const struct id_ranges *among, struct answer *answer)
{
    int64_t owner = question->asker ? question->asker : owner_asked(question);
    int64_t previous_spec = 0;
    bool matches = false;
    FOR_EACH(range, among) {
        sqlite3_stmt *rows = SQL(store,
                                 "SELECT id, spec FROM jobs WHERE id BETWEEN ? AND ?"
                                 " AND ? IN (-1, owner) ORDER BY id",
                                 range->first, range->last, owner);
        while (store_row(store, rows)) {
            int64_t id = sqlite3_column_int64(rows, 0), spec = sqlite3_column_int64(rows, 1);
            if (spec != previous_spec)
                matches = spec_matches(store, spec, question, answer);
            if (matches)
                id_ranges_add(&answer->ids, id, id);
            previous_spec = spec;
        }
    }
}

bool answer_where(struct store *store, const struct question *question, struct answer *answer,
                  struct error *err)
{
    if (question->where.count > MOST_CONDITIONS)
        return error_set(err, "--where can be given at most %d times", MOST_CONDITIONS);
    if (question->for_wait) {
        AUTO(answer) awaited = {0};
        if (!wait_scope_find(store, question, &awaited, err))
            return false;
        id_ranges_tidy(&awaited.ids);
        add_matches(store, question, &awaited.ids, answer);
        /* If none matches, the user means jobs that were waited for before. */
        if (answer->ids.count || question->awaits_any)
            return true;
    }
    AUTO(id_ranges) found = {0};
    if (!find_asked(store, question, INT64_MAX, &found, err))
        return false;
    add_matches(store, question, &found, answer);
    return true;
}
