/* Any bytes from one of two tasks are answered or end the step, and any text survives version 2. */

#include <poll.h>
#include <sys/socket.h>

#include "base/env.h"
#include "base/file.h"
#include "compat/mpi/pmi_message.h"
#include "compat/mpi/pmi_server.h"
#include "fuzz.h"

static void check_round_trip(const char *text)
{
    AUTO(strings) written = {0};
    AUTO(strings) read = {0};
    AUTO(buffer) message = {0};
    env_set(&written, "value", text);
    env_set(&written, "rc", "0");
    pmi_message_write(2, &written, &message);
    if (message.size > LONGEST_PMI_MESSAGE_BYTES)
        return;
    require(pmi_message_read(2, &message, &read) == PMI_MESSAGE_READ && !message.size);
    require(text_equal(env_get(&read, "value"), text) && text_equal(env_get(&read, "rc"), "0"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mpi_world world = {2};
    AUTO(pmi_server) server = {&world, "world"};
    AUTO(error) err = {0};
    AUTO_CLOSE int first = pmi_server_add_client(&server, &err);
    AUTO_CLOSE int second = pmi_server_add_client(&server, &err);
    for (int rank = 0; rank < 2; rank++) {
        send(rank ? second : first, data, size, MSG_DONTWAIT);
        while (poll(&(struct pollfd){server.items[rank].fd, POLLIN}, 1, 0) == 1)
            pmi_server_serve(&server, &server.items[rank]);
    }
    require(world.members >= 0 && world.members <= world.size);
    require(!world.abort_text || (world.abort_status > 0 && world.abort_status <= UINT8_MAX));
    free(world.abort_text);
    AUTO_FREE char *text = text_slice((const char *)data, size);
    check_round_trip(text);
    return 0;
}
