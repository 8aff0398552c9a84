/* The daemon's connections. No call here waits for a client. */
#pragma once

#include <poll.h>

#include "queue/daemon/internal.h"

struct peer {
    int fd;                 /* -1 once it has gone */
    struct account account; /* all zero for a personal daemon */
    enum {
        READING,
        ASKED,
        ANSWERED,
        WRITING
    } phase;
    struct buffer bytes; /* of the question, and then of the answer */
    size_t sent;
    size_t held; /* the memory that its question or its answer takes, or will */
    struct question question;
    int64_t deadline_ms, witness; /* for ASK_AWAIT; the witness is a job that has not finished */
};

struct peers {
    LIST(struct peer);
};

/* From any user if `from_all`, and otherwise only from ours. */
void peers_accept(struct peers *peers, int listener, bool from_all);
struct pollfd peer_interest(const struct peer *peer);
void peer_receive(struct peers *peers, struct peer *peer);

/* Answers the questions that change things, or those that do not and are ready. */
void peers_answer(struct peers *peers, struct daemon *daemon, bool changes);
/* Replaces every answer that is owed, and has not been committed, with an error. */
void peers_refuse(struct peers *peers, const char *message);
/* Call it after the commit. It also forgets the peers that have gone. */
void peers_send(struct peers *peers);
/* When a waiter's patience ends. */
int64_t peers_deadline(const struct peers *peers);
void peers_free(struct peers *peers);
