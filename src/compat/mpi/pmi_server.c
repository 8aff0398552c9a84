#include "compat/mpi/pmi_server.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "base/env.h"
#include "base/file.h"
#include "compat/mpi/pmi_message.h"

enum {
    READ_BYTES = 4096
};

struct exchange {
    struct pmi_server *server;
    struct pmi_client *client;
    const struct strings *request;
    struct strings reply; /* starts with `cmd` and rc=0 */
};

static int64_t rank_of(const struct exchange *exchange)
{
    return exchange->client - exchange->server->items;
}

static const char *field(const struct exchange *exchange, const char *name)
{
    return or_empty(env_get(exchange->request, name));
}

static void set_membership(struct exchange *exchange, bool is_member)
{
    exchange->server->world->members += is_member - exchange->client->is_member;
    exchange->client->is_member = is_member;
}

/* Each of these fills in the reply to one command, or returns false if the task must wait. */

static bool answer_init(struct exchange *exchange)
{
    bool second = text_equal(field(exchange, "pmi_version"), "2");
    env_set(&exchange->reply, "pmi_version", second ? "2" : "1");
    env_set(&exchange->reply, "pmi_subversion", second ? "0" : "1");
    exchange->client->version = second ? 2 : 1;
    set_membership(exchange, true);
    return true;
}

static bool answer_full_init(struct exchange *exchange)
{
    strings_split(&exchange->reply,
                  "pmi-version=2 pmi-subversion=0 appnum=0 debugged=FALSE pmiverbose=FALSE", " ");
    env_set_number(&exchange->reply, "rank", rank_of(exchange));
    env_set_number(&exchange->reply, "size", exchange->server->world->size);
    return true;
}

static bool answer_finalize(struct exchange *exchange)
{
    set_membership(exchange, false);
    return true;
}

static bool answer_abort(struct exchange *exchange)
{
    int64_t status = 0;
    text_to_integer(field(exchange, "exitcode"), 0, INT32_MAX, &status);
    mpi_world_abort(exchange->server->world, status, "task %" PRId64 " aborted MPI",
                    rank_of(exchange));
    return false;
}

static bool answer_limits(struct exchange *exchange)
{
    strings_split(&exchange->reply, "kvsname_max=256 keylen_max=64 vallen_max=1024", " ");
    return true;
}

static bool answer_application(struct exchange *exchange)
{
    env_set(&exchange->reply, "appnum", "0");
    return true;
}

static bool answer_size(struct exchange *exchange)
{
    env_set_number(&exchange->reply, "size", exchange->server->world->size);
    return true;
}

static bool answer_name(struct exchange *exchange)
{
    env_set(&exchange->reply, exchange->client->version == 2 ? "jobid" : "kvsname",
            exchange->server->name);
    return true;
}

static bool answer_put(struct exchange *exchange)
{
    env_set(&exchange->server->values, field(exchange, "key"), field(exchange, "value"));
    return true;
}

static bool answer_put_attribute(struct exchange *exchange)
{
    env_set(&exchange->server->attributes, field(exchange, "key"), field(exchange, "value"));
    return true;
}

static void give_value(struct exchange *exchange, const char *value)
{
    if (exchange->client->version == 2)
        env_set(&exchange->reply, "found", value ? "TRUE" : "FALSE");
    else if (!value)
        env_set(&exchange->reply, "rc", "-1");
    if (value)
        env_set(&exchange->reply, "value", value);
}

static bool answer_get(struct exchange *exchange)
{
    give_value(exchange, env_get(&exchange->server->values, field(exchange, "key")));
    return true;
}

static bool answer_get_attribute(struct exchange *exchange)
{
    const char *value = env_get(&exchange->server->attributes, field(exchange, "key"));
    give_value(exchange, value);
    return value || strcasecmp(field(exchange, "wait"), "true") != 0;
}

static bool answer_barrier(struct exchange *exchange)
{
    (void)exchange; /* answer_waiting_clients() decides when */
    return true;
}

static bool answer_unsupported(struct exchange *exchange)
{
    env_set(&exchange->reply, "rc", "-1");
    env_set(&exchange->reply, exchange->client->version == 2 ? "errmsg" : "msg", "not_supported");
    return true;
}

static const struct command {
    int version;
    const char *name;
    bool (*answer)(struct exchange *exchange);
    const char *reply; /* in version 2, it is always NAME-response */
} commands[] = {
    {1, "init", answer_init, "response_to_init"},
    {1, "finalize", answer_finalize, "finalize_ack"},
    {1, "abort", answer_abort, "abort"},
    {1, "get_maxes", answer_limits, "maxes"},
    {1, "get_appnum", answer_application, "appnum"},
    {1, "get_universe_size", answer_size, "universe_size"},
    {1, "get_my_kvsname", answer_name, "my_kvsname"},
    {1, "put", answer_put, "put_result"},
    {1, "get", answer_get, "get_result"},
    {1, "barrier_in", answer_barrier, "barrier_out"},
    {1, "publish_name", answer_unsupported, "publish_result"},
    {1, "unpublish_name", answer_unsupported, "unpublish_result"},
    {1, "lookup_name", answer_unsupported, "lookup_result"},
    {2, "fullinit", answer_full_init},
    {2, "finalize", answer_finalize},
    {2, "abort", answer_abort},
    {2, "job-getid", answer_name},
    {2, "kvs-put", answer_put},
    {2, "kvs-get", answer_get},
    {2, "kvs-fence", answer_barrier},
    {2, "info-getjobattr", answer_get},
    {2, "info-putnodeattr", answer_put_attribute},
    {2, "info-getnodeattr", answer_get_attribute},
    {2, "name-publish", answer_unsupported},
    {2, "name-unpublish", answer_unsupported},
    {2, "name-lookup", answer_unsupported},
};

/* The command that the client waits to have answered, or NULL. */
static const struct command *command_of(const struct pmi_client *client)
{
    const char *name = env_get(&client->waiting, "cmd");
    for (size_t i = 0; name && i < COUNT(commands); i++)
        if (commands[i].version == client->version && text_equal(commands[i].name, name))
            return &commands[i];
    return NULL;
}

static bool is_at_barrier(const struct pmi_client *client)
{
    const struct command *command = command_of(client);
    return command && command->answer == answer_barrier;
}

static void try_to_answer(struct pmi_server *server, struct pmi_client *client)
{
    const struct command *command = command_of(client);
    struct exchange exchange = {server, client, &client->waiting};
    if (command->reply)
        env_set(&exchange.reply, "cmd", command->reply);
    else
        env_setf(&exchange.reply, "cmd", "%s-response", command->name);
    if (*field(&exchange, "thrid"))
        env_set(&exchange.reply, "thrid", field(&exchange, "thrid"));
    env_set(&exchange.reply, "rc", "0");
    if (command->answer(&exchange)) {
        AUTO(buffer) output = {0};
        pmi_message_write(command->version, &exchange.reply, &output);
        /* A task reads each reply before it asks again, so the socket has room. */
        send(client->fd, output.data, output.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        strings_free(&client->waiting);
    }
    strings_free(&exchange.reply);
}

static void answer_waiting_clients(struct pmi_server *server)
{
    int64_t at_barrier = 0;
    FOR_EACH(client, server)
        at_barrier += is_at_barrier(client);
    FOR_EACH(client, server)
        if (command_of(client) && (!is_at_barrier(client) || at_barrier == server->world->size))
            try_to_answer(server, client);
}

static void refuse(struct pmi_server *server, struct pmi_client *client, const char *what)
{
    mpi_world_abort(server->world, EXIT_FAILURE, "task %td %s", client - server->items, what);
    strings_free(&client->waiting);
    fd_close(&client->fd);
}

static void serve_messages(struct pmi_server *server, struct pmi_client *client)
{
    while (client->fd >= 0 && !server->world->abort_text) {
        AUTO(strings) request = {0};
        enum pmi_read_result result = pmi_message_read(client->version, &client->input, &request);
        if (result == PMI_MESSAGE_INCOMPLETE)
            return;
        strings_free(&client->waiting);
        strings_add_all(&client->waiting, request.items);
        if (result == PMI_MESSAGE_READ && command_of(client))
            answer_waiting_clients(server);
        else if (env_get(&request, "mcmd") || text_equal(env_get(&request, "cmd"), "spawn"))
            refuse(server, client, "called MPI_Comm_spawn, which needs mpirun in place of srun");
        else
            refuse(server, client, "wrote something to PMI_FD that is no request of PMI");
    }
}

void pmi_server_serve(struct pmi_server *server, struct pmi_client *client)
{
    char bytes[READ_BYTES];
    ssize_t count = recv(client->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0 && !server->world->abort_text) {
        buffer_add(&client->input, bytes, (size_t)count);
        serve_messages(server, client);
    } else if (count == 0 || (count < 0 && errno != EAGAIN)) {
        fd_close(&client->fd);
    }
}

int pmi_server_add_client(struct pmi_server *server, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_system(err, "cannot make the PMI socket of task %zu", server->count);
        return -1;
    }
    if (!server->count) {
        /* From node 0, one node has all the tasks. */
        env_setf(&server->values, "PMI_process_mapping", "(vector,(0,1,%" PRId64 "))",
                 server->world->size);
        env_set_number(&server->values, "universeSize", server->world->size);
    }
    *LIST_ADD(server) = (struct pmi_client){ends[0], .version = 1};
    return ends[1];
}

void pmi_server_free(struct pmi_server *server)
{
    FOR_EACH(client, server) {
        fd_close(&client->fd);
        buffer_free(&client->input);
        strings_free(&client->waiting);
    }
    free(server->items);
    strings_free(&server->values);
    strings_free(&server->attributes);
}
