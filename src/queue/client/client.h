/* A command's connection to the daemon. It starts a daemon if there is none, and repeats a request
 * if the daemon dies. */
#pragma once

#include "node/machine/machine.h"
#include "queue/client/with_runs.h"
#include "queue/protocol/protocol.h"

/* Zeroed, it is closed. */
struct client {
    struct machine machine;
    bool uses_system;     /* the daemon that serves all users, and not one of our own */
    enum scope scope;     /* for every question */
    enum run_scope runs;  /* which `gpulot run`s its questions cover */
    bool found_no_daemon; /* the last client_ask_once() was answered only for runs */
    bool has_warned;      /* about a mistake in a settings file */
    bool connected;
    int fd;
};

/* Reads the machine's settings. No daemon is started until the first request. A mistake in a
 * settings file is not an error: jobs can still be listed and cancelled, with a warning. */
bool client_open(struct client *client, struct error *err);
/* The same, but such a mistake is an error. It is for commands that start jobs or look at GPUs. */
bool client_open_strictly(struct client *client, struct error *err);
void client_free(struct client *client);

/* Sends the request, with its version and token filled in, and replaces `answer` with the reply.
 * Returns false if the daemon cannot be reached or replies with an error. */
bool client_ask(struct client *client, struct question *question, struct answer *answer,
                struct error *err);
/* Connects if a daemon is running, and returns whether it did. Starts none. */
bool client_find_daemon(struct client *client);
/* Like client_ask(), but it starts no daemon, does not retry, and then disconnects. If no daemon
 * is running, `err->number` is ESRCH. */
bool client_ask_once(struct client *client, struct question *question, int64_t timeout_ms,
                     struct answer *answer, struct error *err);
/* The next request connects again. */
void client_disconnect(struct client *client);
/* Returns when the daemon has closed the connection. */
void client_await_exit(struct client *client);

/* Fetches every page of an ASK_LIST request, and calls `visit` for each job. */
typedef void job_visitor(const struct job_view *job, void *context);
bool client_list(struct client *client, struct question *question, job_visitor *visit,
                 void *context, struct error *err);

/* Waits until those jobs have finished or the time is up. A `timeout_ms` of 0 is no limit. */
bool client_await(struct client *client, const struct id_ranges *ids, int64_t timeout_ms,
                  struct answer *answer, struct error *err);
