/* What a report is made from: the chosen jobs, and the machine on which they might run again. */
#pragma once

#include "queue/protocol/protocol.h"

/* Why a job needs looking at. */
enum cause {
    NO_CAUSE,
    CAUSE_EXIT,
    CAUSE_SIGNAL,
    CAUSE_HIT_LOT,
    CAUSE_CARD_FULL, /* the driver refused it memory inside its lot */
    CAUSE_OVER_MEMORY,
    CAUSE_HOST_MEMORY,
    CAUSE_TIME_LIMIT,
    CAUSE_NO_START,
    CAUSE_LOST,
    CAUSE_DONE_HIT_LOT, /* it succeeded, but perhaps only by hiding the error */
    CAUSE_DONE_CARD_FULL,
    CAUSE_DEPENDENCY,
};

enum cause cause_of(const struct job_view *job);
/* NULL for NO_CAUSE. */
const char *cause_name(enum cause cause);

/* A job, as of its last attempt. */
struct past_job {
    int64_t id, batch, uid;
    char *name;
    enum job_state state;
    enum cause cause;
    struct request request; /* with the size that an automatic lot had last */
    bool is_auto;
    int64_t at_once; /* its array's limit, or 0 */
    card_set cards;
    int64_t submitted_ms;
    int64_t started_ms, ended_ms; /* 0 if it has not run; the present, while it runs */
    int64_t ran_ms;               /* the time between those, less any for which it was suspended */
    int64_t peak_mib, wanted_mib;
    int64_t exit_code, signal;
    char *reason, *remedy; /* if there is a cause */
    char *culprits;        /* of a full card, if they were seen */
    uint64_t culprits_key; /* the same for jobs that met the same culprits */
    char *log, *clue;      /* if its log was read: the path, and the line that tells most */
};

struct history {
    LIST(struct past_job); /* in the order of their ids */
    int64_t now_ms;
    int64_t uid;      /* the reader's */
    char *selection;  /* the arguments that chose the jobs, each after a space; may be NULL */
    struct room room; /* with nothing in it; only the cards on offer are `working` */
    char *card_names[MOST_CARDS];
    int64_t max_running; /* the reader's limit, or 0 */
};

void history_add(struct history *history, const struct job_view *job);
/* NULL if it is not there. */
struct past_job *history_find(const struct history *history, int64_t id);
void history_free(struct history *history);

/* What it claimed on one of its cards. For a whole card that has gone, the peak is all we know. */
int64_t job_lot_mib(const struct history *history, const struct past_job *job, size_t card);
/* Of the cards that are on offer, those of the same models as `cards`; with none, all. */
card_set history_cards_like(const struct history *history, card_set cards);
