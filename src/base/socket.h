/* Messages with descriptors over Unix sockets, and who is at the other end. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

enum {
    MOST_PASSED_FDS = 253 /* the kernel's limit */
};

/* Sends one message, of at least one byte, with `count` descriptors. It never waits. Returns false,
 * with errno, on failure. */
bool socket_send_fds(int socket, const void *data, size_t size, const int *fds, size_t count);
/* Waits for a message and returns its size: 0 at the end, or -1 with errno. `*count` is the room in
 * `fds`, and becomes how many arrived. They are closed on exec. */
ssize_t socket_receive_fds(int socket, void *data, size_t size, int *fds, size_t *count);
/* The process at the other end. On failure its pid is 0 and its uid is -1. */
struct ucred socket_peer(int socket);
