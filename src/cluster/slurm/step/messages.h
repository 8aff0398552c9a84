/* What the SPANK plugin and a step's keeper say to each other, over a socket.
 *
 * The plugin first sends the step's facts, and the reply is its setup. Then, as each task ends, it
 * sends empty facts with a new `serial`. That reply has the same serial, and its message is
 * anything new that the user should know.
 *
 * The process that replies can be killed at any moment, so its successor cannot know which reply is
 * owed. It sends the setup again. A plugin that has the setup already repeats its last question. */
#pragma once

#include "base/serialize.h"

enum {
    STEP_PROTOCOL_VERSION = 2,
    STEP_SOCKET_FD = 3, /* in the keeper */
};

/* Set by slurmstepd for the batch script, and for a step and then each of its tasks. */
#define JOB_GPUS "SLURM_JOB_GPUS"
#define STEP_GPUS "SLURM_STEP_GPUS"

struct step_facts {
    int64_t serial; /* 0 in the first message */
    int64_t version;
    int64_t job_id;
    int64_t has_all; /* the batch script or salloc's shell, which has all that the job has here */
    int64_t stepd;   /* the pid of its slurmstepd */
    int64_t uid, gid;
    struct strings groups;
    struct strings options; /* the plugin's */
    struct strings env;
    char *gpu_mem; /* the value of --gpu-mem, if it was given */
};

struct step_card {
    char *node;
    char *number; /* Slurm's; NULL for a card of another job's that no kernel fence hides */
};

struct step_setup {
    int64_t serial; /* of the message that it answers */
    char *message;  /* in the first reply, why the step cannot run; later, news for the user */
    int64_t fence;
    struct strings hidden;
    struct strings variables; /* NAME=VALUE, or NAME to unset */
    struct {
        LIST(struct step_card);
    } cards;         /* those that the fence leaves, in CUDA's order */
    int64_t watched; /* the keeper stays for as long as the step */
};

extern const struct field step_facts_fields[], step_setup_fields[];

/* Sends one struct. False if the other end has gone, or the socket's time-out has passed. */
bool step_message_send(int fd, const struct field *fields, const void *object);
/* Waits for one struct, and unpacks it into a zeroed `object`. */
bool step_message_receive(int fd, const struct field *fields, void *object, struct error *err);

void step_facts_free(struct step_facts *step);
void step_setup_free(struct step_setup *step_setup);
