/* What the parts of the daemon share. */
#pragma once

#include "core/plan/replay.h"
#include "node/keeper/suspend_request.h"
#include "node/machine/waitlist.h"
#include "queue/daemon/cgroups.h"
#include "queue/daemon/keepers.h"
#include "queue/daemon/lane_blocks.h"
#include "queue/store/jobs.h"

#define NO_DEADLINE INT64_MAX

enum {
    TROUBLE_PAUSE_MS = 1000
};

/* What an attempt's record says of suspending it, and what the planner has found: see suspend.h. */
struct pause {
    bool is_preemptible;
    int64_t priority, max_per_gpu;
    int64_t number, wish, for_job; /* of the last bidding */
    card_set for_cards;
    int64_t phase, obeyed, lot_mib; /* of its suspension */
    int64_t left_us;                /* when it left its GPUs, until there is a later sample */
    int64_t spared_until_ms;
    enum obstacle obstacle; /* to its return */
    bool lacks_room;        /* its keeper did not find the room that the planner saw */
};

/* A job that the store calls running or suspended. */
struct attempt {
    enum {
        PREPARED,  /* its keeper starts after the commit */
        OWN,       /* its keeper is our child */
        ADOPTED,   /* its keeper was an earlier daemon's, so its lock must be polled */
        UNKEPT,    /* its keeper is gone, or has let go of it */
        CONCLUDED, /* its record is removed after the commit */
    } phase;
    int64_t job, array_id, owner;
    int64_t kind;         /* its lane's */
    struct demand demand; /* but for its cards */
    int64_t started_ms;
    int64_t submitted_ms; /* the same for all the jobs of one submit */
    char *record_path;
    char *record_link; /* through /proc to `record_fd`, once the record has been removed */
    int record_fd;     /* while PREPARED, and for that link */
    struct lot lot;    /* whose claims are open while PREPARED */
    pid_t keeper;
    bool keeper_failed; /* of its own accord, so another would fail too */
    bool keeps_record;
    bool must_end; /* and its keeper has yet to be told */
    struct pause pause;
};

/* The path at which its record can be opened. */
static inline const char *record_of(const struct attempt *attempt)
{
    return attempt->record_link ? attempt->record_link : attempt->record_path;
}

struct estimates {
    bool made;
    int64_t boot_ms;      /* since 1970: where the monotonic clock begins */
    struct replay replay; /* with its jobs in the order of their ids */
};

struct daemon {
    struct machine machine;
    struct store store;
    char *boot;
    const char *logout_warning;
    bool stopping, told_to_stop;
    bool is_system; /* it is root, and serves all users */
    struct cgroups cgroups;
    int64_t prune_due_ms;
    bool is_pruning;
    bool has_pauses; /* some attempt has been preemptible, or has had a bidding */

    struct {
        LIST(struct attempt);
    } attempts;
    struct keepers keepers;
    int64_t attempts_due_ms; /* this and the other deadlines are on the monotonic clock */

    struct {
        LIST(struct standing);
    } standings; /* see card_health.c */

    struct waitlist line;
    struct stalled_lanes stalled;
    struct lane_blocks lane_blocks;
    struct estimates estimates;
    struct error trouble; /* why nothing starts */
    int64_t resume_ms;    /* until then */
    int64_t plan_due_ms, sweep_due_ms, unsampled_since_ms;
    int64_t sizes_due_ms, move_due_ms; /* see auto_sizes.c */
};

/* attempts.c */
bool attempts_recover(struct daemon *daemon, struct error *err);
/* Takes the lot over, whatever the result. */
bool attempt_prepare(struct daemon *daemon, const struct lane *lane, struct lot *lot,
                     struct error *err);
struct attempt *attempt_of(const struct daemon *daemon, int64_t job);
int64_t attempts_in_array(const struct daemon *daemon, int64_t array_id);
void attempts_hear_keepers(struct daemon *daemon);
void attempts_reap(struct daemon *daemon);
/* Stores the outcomes of the jobs that have ended. */
void attempts_check(struct daemon *daemon);
/* Call it after each commit. */
void attempts_act(struct daemon *daemon);
void attempts_free(struct daemon *daemon);

/* conclude.c: stores what became of it. False while some of the job's processes remain. */
bool attempt_conclude(struct daemon *daemon, struct attempt *attempt);

/* schedule.c */
void schedule(struct daemon *daemon);
/* That of the job at its head. */
struct demand demand_of_lane(struct daemon *daemon, const struct lane *lane);
char *schedule_reason(const struct daemon *daemon, const struct lane *lane);

/* submit.c */
void submit_recall_settings(struct daemon *daemon);

/* prune.c */
void prune(struct daemon *daemon);

/* validate.c */
bool validate_name(const char *name, struct error *err);
bool validate_request(const struct request *request, struct error *err);
/* Whether its jobs can ever run. The system daemon narrows `allowed` to the cards that it offers.
 */
bool validate_lane(struct daemon *daemon, struct lane *lane, struct error *err);
/* How many more unfinished jobs this user may have, and the error for one too many. */
int64_t queue_room_for_user(struct daemon *daemon, int64_t owner);
bool queue_full_error(const struct daemon *daemon, int64_t owner, struct error *err);

/* estimate.c */
/* Since 1970, or 0 if it cannot be known. The answers stand until estimates_free(). */
int64_t estimate_start_ms(struct daemon *daemon, int64_t job);
void estimates_free(struct estimates *estimates);

/* Each answers one verb. After an error, what it has changed is undone. */
typedef bool answerer(struct daemon *daemon, const struct question *question, struct answer *answer,
                      struct error *err);
answerer answer_submit;                                 /* submit.c */
answerer answer_change, answer_report;                  /* change.c */
answerer answer_find, answer_list, answer_count_states; /* view.c */

/* dispatch.c */
bool question_changes_things(const struct question *question);
void answer_question(struct daemon *daemon, const struct question *question, struct answer *answer);

/* ending.c: each changes the job and saves it. */
/* Gives it the outcome of its last attempt, which it takes over, or another attempt. */
void job_conclude(struct daemon *daemon, struct job *job, struct outcome *outcome);
/* Puts it back among the waiting. */
void job_requeue(struct daemon *daemon, struct job *job);
