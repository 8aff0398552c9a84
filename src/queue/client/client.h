/* A command's way to the daemon. It starts one if there is none, and asks again if one dies. */
#pragma once

#include "queue/protocol/protocol.h"

/* Zeroed, it is closed. */
struct client {
    struct machine machine;
    bool uses_system; /* the daemon that serves all users, and not one of our own */
    enum scope scope; /* for every question */
    bool connected;
    int fd;
};

/* Opens the machine. Nothing is started until the first question. */
bool client_open(struct client *client, struct error *err);
void client_free(struct client *client);

/* Fills in the question's version and token, and replaces `answer`. An answer that is an error is
 * a failure. */
bool client_ask(struct client *client, struct question *question, struct answer *answer,
                struct error *err);
/* Connects only if a daemon is running. */
bool client_find_daemon(struct client *client);
/* Like client_ask(), but it starts no daemon, asks once, and hangs up. With no daemon there,
 * `err->number` is ESRCH. */
bool client_ask_once(struct client *client, struct question *question, int64_t timeout_ms,
                     struct answer *answer, struct error *err);
/* Returns when the daemon has closed the connection. */
void client_await_exit(struct client *client);

/* Asks ASK_LIST for page after page, and calls `visit` for each job. */
typedef void job_visitor(const struct job_view *job, void *context);
bool client_list(struct client *client, struct question *question, job_visitor *visit,
                 void *context, struct error *err);

/* Asks ASK_AWAIT. A patience of 0 has no end. */
bool client_await(struct client *client, const struct id_ranges *ids, int64_t timeout_ms,
                  struct answer *answer, struct error *err);
