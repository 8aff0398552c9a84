/* The system daemon keeps a login session for each user who has unfinished jobs: see
 * node/keeper/user_session.h. Waiting jobs count too, since their input may be in /dev/shm. */
#pragma once

#include "queue/daemon/queue.h"

struct kept_session {
    int64_t owner;
    int fd;
};

/* Initialise with zeros. */
struct sessions {
    LIST(struct kept_session);
    int64_t checked_ms;
    int64_t checked_commits; /* the store's count at that time */
};

/* Call it after each commit, before jobs are handed to keepers. It does nothing in a user's own
 * daemon, or where there is no logind. */
void sessions_update(struct sessions *sessions, struct queue *queue);
int64_t sessions_deadline(const struct sessions *sessions, const struct queue *queue);
/* The sessions stay for as long as keepers need them. */
void sessions_free(struct sessions *sessions);
