/* The name of a daemon's socket. That of the system daemon also shows that its limits apply. */
#pragma once

#define SOCKET_NAME "socket"
