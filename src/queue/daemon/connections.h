/* The daemon's connections. No call here waits for a client. */
#pragma once

#include <poll.h>

#include "queue/daemon/dispatch.h"

struct connection {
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
    int64_t deadline_ms,
        unfinished_job; /* for ASK_AWAIT; the witness is a job that has not finished */
};

struct connections {
    LIST(struct connection);
};

/* From any user if `from_all`, and otherwise only from ours. */
void connections_accept(struct connections *connections, int listener, bool from_all);
struct pollfd connection_poll_events(const struct connection *connection);
void connection_receive(struct connections *connections, struct connection *connection);

/* Answers the questions that change things, or those that do not and are ready. */
void connections_answer(struct connections *connections, struct dispatcher *dispatcher,
                        bool changes);
/* Replaces every answer that is owed, and has not been committed, with an error. */
void connections_refuse(struct connections *connections, const char *message);
/* Call it after the commit. It also forgets the peers that have gone. */
void connections_send(struct connections *connections);
/* When a waiter's patience ends. */
int64_t connections_deadline(const struct connections *connections);
void connections_free(struct connections *connections);
