/* The keepers that this daemon has started and not yet reaped: see node/keeper/handover.h. */
#pragma once

#include "node/keeper/handover.h"

struct child_keeper {
    pid_t pid;
    int socket; /* -1 once it is dismissed */
    bool is_free;
    int64_t card; /* the first of its last job's, or -1 */
};

struct keepers {
    LIST(struct child_keeper);
    int events; /* readable when one of them has let go of its job */
};

bool keepers_open(struct keepers *keepers, struct error *err);
void keepers_free(struct keepers *keepers);

/* Gives a job to a free keeper, or else to a new one. Returns its pid, or 0 with `err`. */
pid_t keepers_hand_over(struct keepers *keepers, const char *record_path, int record_fd,
                        struct lot *lot, struct error *err);
/* One that has let go of its job since it was last asked, or 0. */
pid_t keepers_next_free(struct keepers *keepers);
/* It gets no other job, and ends after the one that it has. */
void keepers_dismiss(struct keepers *keepers, pid_t pid);
void keepers_dismiss_free(struct keepers *keepers, int spare);
bool keepers_include(const struct keepers *keepers, pid_t pid);
/* Call it for each child that has been reaped. */
void keepers_forget(struct keepers *keepers, pid_t pid);
