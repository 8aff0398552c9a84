/* All that `top` knows, and what its user has chosen to see. The layout and the keys are pure
 * functions of this; watch_gpus.c and watch_queue.c fill it in, and terminal.c alone has curses. */
#pragma once

#include "queue/protocol/protocol.h"

enum {
    HISTORY_LENGTH = 120
};

/* A claim on a GPU, or a process that uses one under no claim. */
struct tenant {
    enum {
        OWN_CLAIM,
        OTHERS_CLAIM,
        NO_CLAIM
    } kind;
    int64_t claimed_mib, used_mib;
    int64_t pid; /* for a claim, of its largest process; 0 while it has none */
    char *user, *name, *command;
};

struct card {
    char *name;
    char *trouble; /* why no job starts on it, or NULL */
    int64_t usable_mib, claimed_mib, used_mib, foreign_mib;
    int64_t busy_percent; /* -1 if unknown */
    int64_t celsius, watts;
    LIST(struct tenant); /* claims first */
};

struct cards {
    LIST(struct card);
};

/* Utilisation, the latest last. */
struct history {
    int count;
    uint8_t percents[HISTORY_LENGTH];
};

enum pane {
    BATCHES_PANE,
    JOBS_PANE,
    PROCESSES_PANE,
    LOG_PANE,
    HELP_PANE,
};

enum daemon_presence {
    DAEMON_ABSENT,
    DAEMON_PRESENT,
    DAEMON_SILENT,
};

/* A change to some jobs. It names them by id, since the lists move while the user thinks. */
struct change {
    enum verb verb; /* 0 for none */
    struct id_range ids;
    enum filter filter;
};

struct scene {
    int64_t now_ms; /* since 1970 */
    char *host;

    struct cards cards;
    char *gpu_problem; /* why there are none, or why their figures are old */
    struct supply cpus;
    struct history histories[MOST_GPUS];

    enum daemon_presence daemon;
    bool names_users;
    struct answer summary;
    struct answer jobs;   /* those on either side of `job` */
    struct answer logged; /* the job whose log is open, with detail */
    struct strings log;
    char *log_problem;

    enum pane pane, earlier_pane;
    int64_t batch;    /* the first id of the chosen one, or 0 while the top one is shown */
    int64_t job;      /* the chosen one, or else the next after it */
    int job_row;      /* where on the screen that is, from the top of its list */
    bool every_batch; /* the list of jobs is not that of the chosen batch alone */
    char *matching;
    enum filter filter;
    int scrolled; /* processes from the top, or lines of the log from its end */
    int64_t log_job;
    bool log_errors;

    char *typed;            /* not NULL while the user types a filter */
    char *notice;           /* on the last row, until the next key */
    struct change proposed; /* `notice` asks about it */
};

void cards_free(struct cards *cards);
void scene_free(struct scene *scene);

/* Each is NULL if its list is empty. */
const struct batch_view *scene_batch(const struct scene *scene);
const struct job_view *scene_job(const struct scene *scene);
/* Which jobs the list has. Until the user chooses, those that matter most. */
enum filter scene_filter(const struct scene *scene);
size_t scene_tenant_count(const struct scene *scene);
