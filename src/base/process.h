/* Processes as /proc shows them, and signals that cannot reach the wrong one. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct process {
    pid_t pid;
    pid_t parent;
    pid_t session;
    int64_t born; /* clock ticks since boot; with the pid, it names one process for good */
    char state;   /* 'Z' once it has exited */
    char name[16];
};

struct processes {
    LIST(struct process);
};

bool process_read(pid_t pid, struct process *process);
/* Whether the process that was read has yet to exit. */
bool process_is_alive(const struct process *process);
/* Adds the strings of its "cmdline" or its "environ", as far as about `limit` bytes. False if a
 * shortage kept it from looking. */
bool process_read_strings(pid_t pid, const char *name, size_t limit, struct strings *strings);
/* Whether "NAME=VALUE" was in its environment when it started its program. */
bool process_has_variable(pid_t pid, const char *assignment);
/* Whether it has let go of its program, which it does before its descriptors and locks. */
bool process_is_exiting(pid_t pid);
/* Sends `signal` unless the pid has passed to another process since `process` was read. After a
 * failure, errno tells a shortage from a process that has gone. */
bool process_signal(const struct process *process, int signal);

/* Replaces `all` with every process that has not exited. Returns false if descriptors or memory ran
 * out (a "shortage"), so that some may be missing from it. */
MUST_USE bool processes_read_all(struct processes *all);
/* The same, but during a shortage it keeps trying for a second before it fails. */
MUST_USE bool processes_read_all_retrying(struct processes *all, struct error *err);
bool processes_contain(const struct processes *list, pid_t pid);
/* Adds to `family` every process in `all` that descends from one of its members, parents first. */
void processes_add_descendants(struct processes *family, const struct processes *all);
void processes_free(struct processes *list);

enum signal_result {
    SIGNAL_REACHED_NONE, /* there was no process that we may signal */
    SIGNAL_SENT,
    SIGNAL_INCOMPLETE, /* a shortage lasted, and some processes may have been missed */
};

/* Sends `signal` once to each process, in order. Waits up to a second for a shortage to pass. */
MUST_USE enum signal_result processes_signal(const struct processes *list, int signal);
/* The same for all descendants of this process, parents first. */
MUST_USE enum signal_result signal_descendants(int signal);

/* Starts this program again as `argv`, in a session of its own and as nobody's child, with `fd`
 * as its descriptor 3 (-1 for none) and its other descriptors on /dev/null. A subreaper is none
 * meanwhile, and does not get the orphans of that moment. */
bool spawn_detached(char *const argv[], char *const env[], int fd, struct error *err);

/* Runs a program from PATH and returns its standard output, or NULL if it fails. */
char *output_of(char *const argv[]);
/* The same, but its complaints reach our standard error. */
char *output_of_with_stderr(char *const argv[]);

/* Changes with every boot. */
char *boot_id(void);
/* The host's name up to its first dot. */
char *short_host_name(void);
/* Its number, if it has no name. */
char *name_of_user(uid_t uid);
