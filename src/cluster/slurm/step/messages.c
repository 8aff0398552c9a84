#include "cluster/slurm/step/messages.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    LARGEST_MESSAGE = 64 << 20
};

const struct field step_facts_fields[] = {
    FIELD(1, step_facts, version),  FIELD(2, step_facts, job_id),  FIELD(3, step_facts, has_all),
    FIELD(4, step_facts, stepd),    FIELD(5, step_facts, uid),     FIELD(6, step_facts, gid),
    FIELD(7, step_facts, groups),   FIELD(8, step_facts, options), FIELD(9, step_facts, env),
    FIELD(10, step_facts, gpu_mem), FIELD(11, step_facts, serial), {0},
};

static const struct field card_fields[] = {
    FIELD(1, step_card, node), FIELD(2, step_card, number), {0}};

const struct field step_setup_fields[] = {
    FIELD(1, step_setup, message),
    FIELD(2, step_setup, fence),
    FIELD(3, step_setup, hidden),
    FIELD(4, step_setup, variables),
    LIST_FIELD(5, step_setup, cards, card_fields),
    FIELD(6, step_setup, watched),
    FIELD(7, step_setup, serial),
    {0},
};

static bool send_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += (size_t)larger(sent, 0);
    }
    return true;
}

bool step_message_send(int fd, const struct field *fields, const void *object)
{
    AUTO(buffer) body = {0};
    pack(fields, object, &body);
    uint32_t size = (uint32_t)body.size;
    /* In one piece, so that a sender that is killed does not leave half a message. */
    AUTO(buffer) whole = {0};
    buffer_add(&whole, &size, sizeof size);
    if (size)
        buffer_add(&whole, body.data, size);
    return send_all(fd, whole.data, whole.size);
}

static bool receive_all(int fd, void *data, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(fd, (char *)data + done, size - done, 0);
        if (got == 0)
            return error_set(err, "it has exited");
        if (got < 0 && errno == EAGAIN)
            return error_set(err, "it does not answer");
        if (got < 0 && errno != EINTR)
            return error_system(err, "cannot read its reply");
        done += (size_t)larger(got, 0);
    }
    return true;
}

bool step_message_receive(int fd, const struct field *fields, void *object, struct error *err)
{
    uint32_t size = 0;
    if (!receive_all(fd, &size, sizeof size, err))
        return false;
    if (size > LARGEST_MESSAGE)
        return error_set(err, "its message is too long");
    AUTO_FREE char *body = allocate((size_t)size + 1, 1);
    return receive_all(fd, body, size, err) && unpack(fields, body, size, object, err);
}

void step_facts_free(struct step_facts *step)
{
    pack_release(step_facts_fields, step);
}

void step_setup_free(struct step_setup *step_setup)
{
    pack_release(step_setup_fields, step_setup);
}
