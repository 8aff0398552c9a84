#include "queue/daemon/connections.h"

#include <errno.h>
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "queue/daemon/find.h"

enum {
    CHUNK_BYTES = 1 << 20,
    MOST_CONNECTIONS_A_USER = 1024,
    /* For questions on their way, questions that wait, and answers that have not been read: */
    MOST_HELD_MIB_A_USER = 640,
    MOST_HELD_MIB = 1280,
    UNCOUNTED_BYTES = 64 << 10, /* so that a `cancel` always gets through */
    OUT_OF_DESCRIPTORS_US = 10000
};

#ifndef SO_PEERGROUPS
#define SO_PEERGROUPS 59
#endif

static bool read_groups(int fd, struct buffer *groups)
{
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0)
        return true;
    if (errno != ERANGE ||
        getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, buffer_reserve(groups, size), &size) < 0)
        return false;
    groups->size = size;
    return true;
}

static int64_t connections_of(const struct peers *peers, int64_t uid)
{
    int64_t count = 0;
    FOR_EACH(peer, peers)
        count += peer->fd >= 0 && peer->account.uid == uid;
    return count;
}

/* Says why, as far as the socket will take it at once, and hangs up. */
static PRINTF(2, 3) void turn_away(struct peer *peer, const char *pattern, ...)
{
    AUTO(answer) answer = {.error = FORMAT_ARGUMENTS(pattern)};
    AUTO(buffer) bytes = {0};
    message_pack(answer_fields, &answer, &bytes);
    send(peer->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    fd_close(&peer->fd);
}

/* Whether there is memory for `one` to hold so much in place of what it held. If so, it now does.
 */
static bool hold(const struct peers *peers, struct peer *one, size_t bytes)
{
    size_t own = bytes, all = bytes;
    one->held = 0;
    if (bytes <= UNCOUNTED_BYTES)
        return true;
    FOR_EACH(peer, peers) {
        size_t held = peer->fd < 0 ? 0 : peer->held;
        own += peer->account.uid == one->account.uid ? held : 0;
        all += held;
    }
    if (own <= (size_t)MOST_HELD_MIB_A_USER << 20 && all <= (size_t)MOST_HELD_MIB << 20)
        one->held = bytes;
    return one->held;
}

static void turn_away_for_memory(struct peer *peer)
{
    turn_away(peer,
              "too many large requests are under way: the daemon holds %d MiB of them for one user "
              "and %d MiB in all; try again later",
              MOST_HELD_MIB_A_USER, MOST_HELD_MIB);
}

static void forget_question(struct peer *peer)
{
    question_free(&peer->question);
    peer->question = (struct question){0};
    buffer_free(&peer->bytes);
    if (peer->held > UNCOUNTED_BYTES)
        malloc_trim(0);
    peer->held = 0;
}

static bool admit(const struct peers *peers, struct peer *peer, bool from_all)
{
    struct ucred client;
    socklen_t size = sizeof client;
    if (getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &client, &size) < 0)
        return false;
    if (!from_all)
        return client.uid == geteuid();
    peer->account = (struct account){client.uid, client.gid};
    if (connections_of(peers, client.uid) <= MOST_CONNECTIONS_A_USER)
        return read_groups(peer->fd, &peer->account.groups);
    turn_away(peer,
              "you have %d connections to the daemon, which is the limit; one `gpulot wait` can "
              "wait for many jobs",
              MOST_CONNECTIONS_A_USER);
    return false;
}

void peers_accept(struct peers *peers, int listener, bool from_all)
{
    /* Only so many at once, or a flood of connections would keep the loop from turning. */
    for (int taken = 0; taken < MOST_CONNECTIONS_A_USER; taken++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            break;
        struct peer *peer = LIST_ADD(peers);
        *peer = (struct peer){fd};
        if (!admit(peers, peer, from_all))
            fd_close(&peer->fd);
        peer_receive(peers, peer);
    }
    if (errno == EMFILE || errno == ENFILE)
        pause_us(OUT_OF_DESCRIPTORS_US);
}

struct pollfd peer_interest(const struct peer *peer)
{
    return (struct pollfd){peer->fd, peer->phase == WRITING ? POLLOUT : POLLIN};
}

static void take_question(const struct peers *peers, struct peer *peer)
{
    AUTO(error) ignored = {0};
    if (!message_unpack(question_fields, &peer->bytes, &peer->question, &ignored))
        turn_away(peer, "the request is damaged, or has too many parts");
    else if (!hold(peers, peer, pack_footprint(question_fields, &peer->question)))
        turn_away_for_memory(peer);
    buffer_free(&peer->bytes);
    if (peer->fd < 0)
        return;
    /* Whatever the client says, these come from the kernel. */
    struct account *account = &peer->question.batch.context.account;
    buffer_free(&account->groups);
    *account = (struct account){peer->account.uid, peer->account.gid};
    if (peer->account.groups.size)
        buffer_add(&account->groups, peer->account.groups.data, peer->account.groups.size);
    peer->question.asker = account->uid;
    id_ranges_tidy(&peer->question.ids);
    int64_t patience_ms = smaller(larger(peer->question.patience_ms, 0), INT32_MAX);
    peer->phase = ASKED;
    peer->deadline_ms = patience_ms ? monotonic_ms() + patience_ms : NO_DEADLINE;
    peer->witness = 0;
}

/* Returns whether there may be more to read at once. */
static bool read_more(const struct peers *peers, struct peer *peer)
{
    int64_t missing = message_missing(&peer->bytes);
    if (missing < 0) {
        turn_away(peer, "a request has at most %d MiB", LARGEST_MESSAGE_BYTES >> 20);
    } else if (missing == 0) {
        take_question(peers, peer);
    } else if (!peer->held && !hold(peers, peer, peer->bytes.size + (size_t)missing)) {
        turn_away_for_memory(peer);
    } else {
        size_t size = (size_t)smaller(missing, CHUNK_BYTES);
        ssize_t got = read(peer->fd, buffer_reserve(&peer->bytes, size), size);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            fd_close(&peer->fd);
        peer->bytes.size += (size_t)larger(got, 0);
        return got > 0;
    }
    return false;
}

void peer_receive(struct peers *peers, struct peer *peer)
{
    /* A client says nothing while it waits for an answer, so this one has hung up. */
    if (peer->phase == ASKED)
        fd_close(&peer->fd);
    while (peer->fd >= 0 && peer->phase == READING && read_more(peers, peer))
        continue;
    /* At once, since it is no longer counted, and a thousand more may come in this turn. */
    if (peer->fd < 0)
        forget_question(peer);
}

static bool must_wait(struct peer *peer, struct store *store)
{
    if (peer->question.verb != ASK_AWAIT || monotonic_ms() >= peer->deadline_ms)
        return false;
    if (!SQL_VALUE(store, "SELECT state < 4 FROM jobs WHERE id = ?", peer->witness))
        peer->witness = last_unfinished(store, &peer->question.ids, owner_asked(&peer->question));
    return peer->witness;
}

static void give_answer(struct peer *peer, const struct answer *answer)
{
    forget_question(peer);
    message_pack(answer_fields, answer, &peer->bytes);
    peer->sent = 0;
    peer->phase = ANSWERED;
}

void peers_answer(struct peers *peers, struct daemon *daemon, bool changes)
{
    FOR_EACH(peer, peers) {
        if (peer->fd < 0 || peer->phase != ASKED ||
            question_changes_things(&peer->question) != changes)
            continue;
        AUTO(answer) answer = {0};
        if (!must_wait(peer, &daemon->store))
            answer_question(daemon, &peer->question, &answer);
        else if (daemon->told_to_stop && !daemon->is_system)
            answer.error = text_copy("the daemon was stopped; any command starts it again");
        else
            continue;
        give_answer(peer, &answer);
        if (hold(peers, peer, peer->bytes.capacity))
            continue;
        /* A change has been made, and must not pass for refused: its client will ask again. */
        if (!changes)
            turn_away_for_memory(peer);
        fd_close(&peer->fd);
        buffer_free(&peer->bytes);
    }
}

void peers_refuse(struct peers *peers, const char *message)
{
    AUTO(answer) answer = {.error = text_copy(message)};
    FOR_EACH(peer, peers)
        if (peer->phase == ASKED || peer->phase == ANSWERED)
            give_answer(peer, &answer);
}

static void send_answer(struct peer *peer)
{
    peer->phase = WRITING;
    ssize_t sent =
        send(peer->fd, peer->bytes.data + peer->sent, peer->bytes.size - peer->sent, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        fd_close(&peer->fd);
    peer->sent += (size_t)larger(sent, 0);
    if (peer->sent == peer->bytes.size) {
        buffer_free(&peer->bytes);
        peer->held = 0;
        peer->phase = READING;
    }
}

static void peer_free(struct peer *peer)
{
    fd_close(&peer->fd);
    buffer_free(&peer->account.groups);
    buffer_free(&peer->bytes);
    question_free(&peer->question);
}

void peers_send(struct peers *peers)
{
    size_t kept = 0;
    FOR_EACH(peer, peers) {
        if (peer->fd >= 0 && peer->phase >= ANSWERED)
            send_answer(peer);
        if (peer->fd < 0)
            peer_free(peer);
        else
            peers->items[kept++] = *peer;
    }
    peers->count = kept;
}

int64_t peers_deadline(const struct peers *peers)
{
    int64_t deadline = NO_DEADLINE;
    FOR_EACH(peer, peers)
        if (peer->phase == ASKED)
            deadline = smaller(deadline, peer->deadline_ms);
    return deadline;
}

void peers_free(struct peers *peers)
{
    FOR_EACH(peer, peers)
        peer_free(peer);
    free(peers->items);
}
