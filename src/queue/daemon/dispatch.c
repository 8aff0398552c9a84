#include "queue/daemon/dispatch.h"

#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "node/keeper/restart_daemon.h"
#include "queue/daemon/browse.h"
#include "queue/daemon/change.h"
#include "queue/daemon/event_pages.h"
#include "queue/daemon/find.h"
#include "queue/daemon/gpu_hours.h"
#include "queue/daemon/scripts.h"
#include "queue/daemon/submit.h"
#include "queue/daemon/summary.h"
#include "queue/daemon/update.h"
#include "queue/daemon/wait_scope.h"
#include "queue/daemon/where.h"

enum {
    LONG_CHANGE_MS = 100
};

static bool answer_status(struct dispatcher *dispatcher, const struct question *question,
                          struct answer *answer, struct error *err)
{
    answer->pid = getpid();
    if (question->verb != ASK_STOP)
        return true;
    if (question->asker != 0)
        return error_set(err, "only root can stop the daemon that serves all users");
    dispatcher->stopping = dispatcher->told_to_stop = true;
    return forbid_restart(dispatcher->queue->machine.home.local, err);
}

enum effect {
    UNKNOWN_VERB,
    READS,
    CHANGES,       /* and fails only before it has changed anything */
    MAY_BE_UNDONE, /* for which SQLite keeps in memory a copy of each page that it touches */
};

static const enum effect effects[] = {
    [ASK_STATUS] = READS,         [ASK_STOP] = READS,
    [ASK_SUBMIT] = MAY_BE_UNDONE, [ASK_FIND] = READS,
    [ASK_WHERE] = READS,          [ASK_LIST] = READS,
    [ASK_AWAIT] = READS,          [ASK_REPORT] = CHANGES,
    [ASK_CANCEL] = CHANGES,       [ASK_HOLD] = CHANGES,
    [ASK_RELEASE] = CHANGES,      [ASK_RETRY] = CHANGES,
    [ASK_REQUEUE] = CHANGES,      [ASK_SUSPEND] = MAY_BE_UNDONE,
    [ASK_RESUME] = MAY_BE_UNDONE, [ASK_SUMMARY] = READS,
    [ASK_BROWSE] = READS,         [ASK_EVENTS] = READS,
    [ASK_SCRIPTS] = READS,        [ASK_UPDATE] = MAY_BE_UNDONE,
    [ASK_GPU_HOURS] = READS,
};

static bool answer_verb(struct dispatcher *dispatcher, const struct question *question,
                        struct answer *answer, struct error *err)
{
    struct queue *queue = dispatcher->queue;
    bool adds_work =
        question->verb == ASK_SUBMIT || question->verb == ASK_RETRY || question->verb == ASK_UPDATE;
    if (adds_work && !settings_check(&queue->machine.settings, err))
        return false;
    switch (question->verb) {
    case ASK_STATUS:
    case ASK_STOP:
        return answer_status(dispatcher, question, answer, err);
    case ASK_SUBMIT:
        return answer_submit(queue, &dispatcher->submit_warnings, question, answer, err);
    case ASK_FIND:
        return question->for_wait
                   ? wait_scope_find(&queue->store, question, answer, err)
                   : find_asked(&queue->store, question, INT64_MAX, &answer->ids, err);
    case ASK_WHERE:
        return answer_where(&queue->store, question, answer, err);
    case ASK_UPDATE:
        return answer_update(dispatcher->viewer.scheduler, question, answer, err);
    case ASK_SCRIPTS:
        return answer_scripts(&queue->store, question, answer, err);
    case ASK_GPU_HOURS:
        return answer_gpu_hours(queue, question, answer, err);
    case ASK_LIST:
        return answer_list(&dispatcher->viewer, question, answer, err);
    case ASK_BROWSE:
        return answer_browse(&queue->store, question, answer, err);
    case ASK_EVENTS:
        return answer_events(&queue->store, question, answer, err);
    case ASK_AWAIT:
        answer_count_states(&queue->store, question, answer);
        return true;
    case ASK_SUMMARY:
        answer_summary(queue, question, answer);
        return true;
    case ASK_REPORT:
        wait_scope_report(&queue->store, question);
        return true;
    default:
        return answer_change(queue, question, answer, err);
    }
}

static enum effect effect_of(const struct question *question)
{
    bool understood = question->version <= PROTOCOL_VERSION || question->verb <= ASK_STOP;
    bool known = question->verb >= ASK_STATUS && question->verb < (int64_t)COUNT(effects);
    return understood && known ? effects[question->verb] : UNKNOWN_VERB;
}

bool question_changes_things(const struct question *question)
{
    enum effect effect = effect_of(question);
    return effect != UNKNOWN_VERB && (effect != READS || question->verb == ASK_STOP);
}

bool question_needs_no_room(const struct question *question)
{
    /* Events get their final numbers only when they are committed. If a report is forgotten, the
     * next `wait` only repeats it. */
    return (effect_of(question) == READS && question->verb != ASK_EVENTS) ||
           question->verb == ASK_CANCEL || question->verb == ASK_REPORT;
}

static bool change_once(struct dispatcher *dispatcher, enum effect effect,
                        const struct question *question, struct answer *answer, struct error *err)
{
    struct store *store = &dispatcher->queue->store;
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
    bool may_undo = effect == MAY_BE_UNDONE;
    if (may_undo)
        SQL_VALUE(store, "SAVEPOINT question");
    bool done = answer_verb(dispatcher, question, answer, err);
    /* If this fails, so does the commit, which undoes the cancel. */
    if (done && store->is_read_only && question->verb == ASK_CANCEL && !store->failure.message)
        store->lacks_room =
            !cancel_log_add(cancel_log_of(dispatcher->queue), &answer->ids, &store->failure);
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

void answer_question(struct dispatcher *dispatcher, const struct question *question,
                     struct answer *answer)
{
    enum effect effect = effect_of(question);
    AUTO(error) err = {0};
    if (effect == UNKNOWN_VERB)
        error_set(&err, "the daemon is older than this command; run `gpulot daemon stop`, "
                        "which leaves the jobs running");
    else if (dispatcher->queue->store.is_read_only && !question_needs_no_room(question))
        error_set(&err,
                  "cannot write the store %s: its disk or your quota is full. Until there is "
                  "room, jobs can only be listed and cancelled",
                  dispatcher->queue->store.path);
    else if (effect != READS ? change_once(dispatcher, effect, question, answer, &err)
                             : answer_verb(dispatcher, question, answer, &err))
        answer->last_id = last_job_id(&dispatcher->queue->store);
    answer->keeps_attempts = true;
    answer->error = text_copy(err.message);
    dispatcher->stopping |= answer->ask_again != 0;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    estimates_free(&dispatcher->viewer.estimates);
    strings_free(&dispatcher->submit_warnings);
}
