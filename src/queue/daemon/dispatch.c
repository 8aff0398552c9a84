/* Hands each question to its answerer, and makes a change all or nothing, and once only. */

#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "node/keeper/restart_daemon.h"
#include "queue/daemon/event_pages.h"
#include "queue/daemon/overview.h"

enum {
    LONG_CHANGE_MS = 100
};

static bool answer_status(struct daemon *daemon, const struct question *question,
                          struct answer *answer, struct error *err)
{
    answer->pid = getpid();
    if (question->verb != ASK_STOP)
        return true;
    if (question->asker != 0)
        return error_set(err, "only root can stop the daemon that serves all users");
    daemon->stopping = daemon->told_to_stop = true;
    return forbid_restart(daemon->machine.home.local, err);
}

enum effect {
    READS,
    CHANGES,       /* and fails only before it has changed anything */
    MAY_BE_UNDONE, /* for which SQLite keeps in memory a copy of each page that it touches */
};

static const struct verb_entry {
    answerer *answer;
    enum effect effect;
} verbs[] = {
    [ASK_STATUS] = {answer_status},
    [ASK_STOP] = {answer_status},
    [ASK_SUBMIT] = {answer_submit, MAY_BE_UNDONE},
    [ASK_FIND] = {answer_find},
    [ASK_LIST] = {answer_list},
    [ASK_AWAIT] = {answer_count_states},
    [ASK_REPORT] = {answer_report, CHANGES},
    [ASK_CANCEL] = {answer_change, CHANGES},
    [ASK_HOLD] = {answer_change, CHANGES},
    [ASK_RELEASE] = {answer_change, CHANGES},
    [ASK_RETRY] = {answer_change, MAY_BE_UNDONE},
    [ASK_REQUEUE] = {answer_change, CHANGES},
    [ASK_SUSPEND] = {answer_change, MAY_BE_UNDONE},
    [ASK_RESUME] = {answer_change, MAY_BE_UNDONE},
    [ASK_SUMMARY] = {answer_summary},
    [ASK_BROWSE] = {answer_browse},
    [ASK_EVENTS] = {answer_events},
};

static const struct verb_entry *find_verb(const struct question *question)
{
    bool understood = question->version <= PROTOCOL_VERSION || question->verb <= ASK_STOP;
    bool known = question->verb >= ASK_STATUS && question->verb < (int64_t)COUNT(verbs);
    return understood && known && verbs[question->verb].answer ? &verbs[question->verb] : NULL;
}

bool question_changes_things(const struct question *question)
{
    const struct verb_entry *verb = find_verb(question);
    return verb && (verb->effect != READS || question->verb == ASK_STOP);
}

static bool change_once(struct daemon *daemon, const struct verb_entry *verb,
                        const struct question *question, struct answer *answer, struct error *err)
{
    struct store *store = &daemon->store;
    sqlite3_stmt *receipt =
        SQL(store, "SELECT answer FROM receipts WHERE token = ?", question->token);
    if (store_row(store, receipt)) {
        column_unpack(store, receipt, 0, answer_fields, answer);
        /* The last daemon may have died before its sync, and only a change brings another. */
        SQL_VALUE(store, "UPDATE receipts SET made_ms = ? WHERE token = ?", monotonic_ms(),
                  question->token);
        return true;
    }
    int64_t began_ms = monotonic_ms();
    bool may_undo = verb->effect == MAY_BE_UNDONE;
    if (may_undo)
        SQL_VALUE(store, "SAVEPOINT question");
    bool done = verb->answer(daemon, question, answer, err);
    if (done && !answer->ask_again) {
        receipt =
            SQL(store, "INSERT INTO receipts VALUES (?, ?, ?)", question->token, monotonic_ms());
        store_insert(store, bind_packed(receipt, 3, answer_fields, answer));
    } else if (may_undo) {
        SQL_VALUE(store, "ROLLBACK TO question");
    }
    if (may_undo)
        SQL_VALUE(store, "RELEASE question");
    if (monotonic_ms() - began_ms > LONG_CHANGE_MS)
        malloc_trim(0);
    return done;
}

void answer_question(struct daemon *daemon, const struct question *question, struct answer *answer)
{
    const struct verb_entry *verb = find_verb(question);
    AUTO(error) err = {0};
    if (!verb)
        error_set(&err, "the daemon is older than this command; run `gpulot daemon stop`, "
                        "which ends no job");
    else if (verb->effect != READS ? change_once(daemon, verb, question, answer, &err)
                                   : verb->answer(daemon, question, answer, &err))
        answer->last_id = last_job_id(&daemon->store);
    answer->error = text_copy(err.message);
}
