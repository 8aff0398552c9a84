/* Running gpulot on another host, so that no shell and no GNU parallel reads anything into a name.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* It never prompts, and it gives up on a connection that has been silent for 15 seconds. */
#define SSH_COMMAND                                                                   \
    "ssh -T -x -a -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=5 -o " \
    "ServerAliveCountMax=2 -o ControlMaster=no -o ClearAllForwardings=yes"

/* Adds the hosts of a list such as "a,b,me@c", each once. Fails on a name that ssh or GNU parallel
 * would take for more than a name. */
bool remote_hosts_parse(const char *list, struct strings *hosts, struct error *err);
/* Fails, with the remedy, unless ssh and GNU parallel are installed here. */
bool remote_check_tools(struct error *err);

/* `text` with %XX for every byte that a shell or GNU parallel might act on. */
char *remote_word(const char *text);
/* A line for any login shell that runs `gpulot COMMAND OPERAND`. More words from remote_word() may
 * be appended. It runs the program that has our own path, or else the one in the host's PATH. */
char *remote_line(const char *command, const char *operand);
/* Runs such a line. If it fails, `err` says why and what to do, and does not begin with the host.
 */
bool remote_run(const char *host, const char *line, struct error *err);
/* Whether ssh gets in only through an agent, which a logout ends. */
bool remote_needs_login_session(const char *host);
