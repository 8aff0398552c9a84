#include "queue/client/client.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/process.h"
#include "node/keeper/nested.h"
#include "node/keeper/record.h"
#include "node/keeper/restart_daemon.h"

enum {
    MOST_TRIES = 100,
    KEEPER_PATIENCE_MS = 30000,
    RESTART_PATIENCE_MS = 10000,
    KEEPER_POLL_US = 10000,
    LONG_SERVICE_MS = 1000
};

bool client_open(struct client *client, struct error *err)
{
    const struct machine *machine = &client->machine;
    client->machine.tolerates_file_error = true;
    if (!machine_open_outside_job(&client->machine, err))
        return false;
    /* The system daemon's socket stays while it is down, so jobs never go to a second queue. */
    AUTO_FREE char *socket = path_join(machine->settings.system_dir, SOCKET_NAME);
    client->uses_system = !*or_empty(env_get(&machine->env, "GPULOT_HOME")) &&
                          !machine->allocation.name && file_exists(socket);
    return true;
}

bool client_open_strictly(struct client *client, struct error *err)
{
    return client_open(client, err) && settings_check(&client->machine.settings, err);
}

static void disconnect(struct client *client)
{
    if (client->connected)
        close(client->fd);
    client->connected = false;
}

void client_free(struct client *client)
{
    disconnect(client);
    machine_free(&client->machine);
}

static bool belongs_to_root(int fd)
{
    struct ucred server;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof server}) == 0 &&
           server.uid == 0;
}

bool client_find_daemon(struct client *client)
{
    if (client->connected)
        return true;
    const struct machine *machine = &client->machine;
    client->fd =
        socket_connect(client->uses_system ? machine->settings.system_dir : machine->home.local);
    client->connected = client->fd >= 0;
    if (client->connected && client->uses_system && !belongs_to_root(client->fd))
        disconnect(client);
    return client->connected;
}

static bool await_system_daemon(struct client *client, struct error *err)
{
    for (int64_t deadline = monotonic_ms() + RESTART_PATIENCE_MS; monotonic_ms() < deadline;) {
        pause_us(KEEPER_POLL_US);
        if (client_find_daemon(client))
            return true;
    }
    return error_set(err,
                     "the daemon that serves all users from %s is not running; ask your "
                     "administrator, or set GPULOT_HOME to have a queue of your own",
                     client->machine.settings.system_dir);
}

static bool ask_keeper_to_start_daemon(struct client *client, struct error *err)
{
    const char *local = client->machine.home.local;
    for (int64_t deadline = monotonic_ms() + KEEPER_PATIENCE_MS; monotonic_ms() < deadline;) {
        if (!daemon_is_running(local) && !want_daemon(local))
            break;
        pause_us(KEEPER_POLL_US);
        if (client_find_daemon(client))
            return true;
    }
    return error_set(err, "no daemon is running, and this job's keeper did not start one; "
                          "`gpulot daemon start` outside the job will, or will say why not");
}

/* The daemon closes the pipe when it is listening, or writes there why it will not. */
static bool start_daemon(struct client *client, struct error *err)
{
    if (client->uses_system)
        return await_system_daemon(client, err);
    if (nested_has_keeper(&client->machine))
        return ask_keeper_to_start_daemon(client, err);
    const char *job = getenv(RECORD_VARIABLE);
    if (job && record_is_locked(job))
        say("this queue's daemon starts inside a job of another queue, and will end with that job");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "cannot start the daemon");
    AUTO_CLOSE int from_daemon = ends[0];
    bool spawned = spawn_detached((char *[]){"gpulot", "serve", "--tell", NULL},
                                  client->machine.env.items, ends[1], err);
    close(ends[1]);
    AUTO(buffer) complaint = {0};
    if (!spawned || !fd_read_all(from_daemon, (size_t)1 << 20, &complaint, err))
        return false;
    return !complaint.size || error_set(err, "the daemon cannot start: %s", complaint.data);
}

static bool exchange(int fd, const struct buffer *out, struct buffer *in)
{
    for (size_t done = 0; done < out->size;) {
        ssize_t sent = send(fd, out->data + done, out->size - done, MSG_NOSIGNAL);
        if (sent < 0 && (errno == EPIPE || errno == ECONNRESET))
            break; /* a daemon that refuses a question says why before it hangs up */
        if (sent < 0 && errno != EINTR)
            return false;
        done += (size_t)larger(sent, 0);
    }
    for (int64_t missing; (missing = message_missing(in));) {
        ssize_t got =
            missing < 0 ? 0 : read(fd, buffer_reserve(in, (size_t)missing), (size_t)missing);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        in->size += (size_t)larger(got, 0);
    }
    return true;
}

void client_await_exit(struct client *client)
{
    for (char byte; client->connected && read(client->fd, &byte, 1) < 0 && errno == EINTR;)
        continue;
    disconnect(client);
}

static void pack_question(const struct client *client, struct question *question,
                          struct buffer *out)
{
    question->version = PROTOCOL_VERSION;
    question->scope = client->scope;
    question->token = (int64_t)random_bits();
    message_pack(question_fields, question, out);
}

bool client_ask_once(struct client *client, struct question *question, int64_t timeout_ms,
                     struct answer *answer, struct error *err)
{
    AUTO(buffer) out = {0};
    AUTO(buffer) in = {0};
    pack_question(client, question, &out);
    struct timeval patience = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    errno = 0;
    bool answered = client_find_daemon(client) &&
                    !setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) &&
                    exchange(client->fd, &out, &in);
    bool is_late = !answered && errno == EAGAIN;
    disconnect(client);
    if (!answered) {
        error_set(err, is_late ? "the daemon is not answering" : "the daemon is not running");
        err->number = is_late ? EAGAIN : ESRCH;
        return false;
    }
    answer_free(answer);
    return message_unpack(answer_fields, &in, answer, err) &&
           (!answer->error || error_set(err, "%s", answer->error));
}

/* Sets `in_doubt` if a daemon got the question and ended without answering. */
static bool keep_asking(struct client *client, struct question *question, struct answer *answer,
                        bool *in_doubt, struct error *err)
{
    AUTO(buffer) out = {0};
    pack_question(client, question, &out);
    if (message_missing(&out) < 0)
        return error_set(err, "that is more than %d MiB at once; do it in parts",
                         LARGEST_MESSAGE_BYTES >> 20);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (!client_find_daemon(client) && !start_daemon(client, err))
            return false;
        int64_t asked_ms = monotonic_ms();
        AUTO(buffer) in = {0};
        answer_free(answer);
        if (client_find_daemon(client) && exchange(client->fd, &out, &in)) {
            if (!message_unpack(answer_fields, &in, answer, err))
                return error_context(err, "the daemon's answer");
            if (!answer->ask_again)
                return !answer->error || error_set(err, "%s", answer->error);
            question->is_repeated = true;
            buffer_free(&out);
            message_pack(question_fields, question, &out);
        } else {
            *in_doubt |= client->connected;
        }
        client_await_exit(client);
        /* A wait of days may outlast any number of daemons. */
        if (question->verb == ASK_AWAIT && monotonic_ms() - asked_ms > LONG_SERVICE_MS)
            tries = 0;
    }
    return error_set(err, "the daemon keeps exiting before it answers");
}

bool client_ask(struct client *client, struct question *question, struct answer *answer,
                struct error *err)
{
    const struct settings *settings = &client->machine.settings;
    if ((question->verb == ASK_SUBMIT || question->verb == ASK_RETRY) &&
        !settings_check(settings, err))
        return false;
    if (settings->file_error && !client->has_warned)
        say("warning: %s", settings->file_error);
    client->has_warned = true;
    bool in_doubt = false;
    if (keep_asking(client, question, answer, &in_doubt, err)) {
        bool uses_attempts =
            question->verb == ASK_RETRY || (question->with_history && !question->after_id);
        if (uses_attempts && !answer->keeps_attempts)
            say("the daemon is older than this command, and keeps only each job's latest attempt; "
                "run `gpulot daemon stop`, which ends no job");
        return true;
    }
    if (in_doubt && question->verb == ASK_SUBMIT)
        error_context(err,
                      "no answer came, though the jobs may have been queued (see `gpulot queue`)");
    return false;
}

bool client_list(struct client *client, struct question *question, job_visitor *visit,
                 void *context, struct error *err)
{
    AUTO(answer) page = {0};
    question->verb = ASK_LIST;
    do {
        if (!client_ask(client, question, &page, err))
            return false;
        FOR_EACH(job, &page.jobs) {
            visit(job, context);
            question_advance(question, job);
        }
    } while (page.more);
    return true;
}

bool client_await(struct client *client, const struct id_ranges *ids, int64_t timeout_ms,
                  struct answer *answer, struct error *err)
{
    struct question question = {.verb = ASK_AWAIT, .ids = *ids, .patience_ms = timeout_ms};
    return client_ask(client, &question, answer, err);
}
