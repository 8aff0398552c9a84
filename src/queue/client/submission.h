/* A batch of jobs on its way to the queue. Nothing is queued until all have been checked. */
#pragma once

#include "core/plan/explain.h"
#include "queue/client/admission.h"
#include "queue/client/client.h"

struct submission {
    struct client *client;
    struct admission admission;
    enum scheduler owner;
    struct batch batch;
    struct forecast forecast;
    bool has_automatic, has_unbounded_vllm;
    char *drained;                /* why the first job that a drain holds up will wait, or NULL */
    struct demand largest;        /* of each thing, the most that one job asks for */
    struct strings dependencies;  /* selectors of the jobs that these depend on */
    struct sbatch_result scripts; /* notes on those that were read */
};

/* Whatever the result, `submission` must be freed. */
bool submission_begin(struct submission *submission, struct client *client, struct error *err);
/* The same, for jobs of which none can want a GPU. It does not wait for a driver that hangs. */
bool submission_begin_without_gpus(struct submission *submission, struct client *client,
                                   struct error *err);
void submission_free(struct submission *submission);

struct sbatch_machine submission_machine(const struct submission *submission);
/* Reads a script into a zeroed `spec`. The environment and machine of `input` are filled in. */
bool submission_read_script(struct submission *submission, struct sbatch_input *input,
                            struct job_spec *spec, struct error *err);
/* Completes `spec`, checks that it can run here, and adds a copy. */
bool submission_add(struct submission *submission, struct job_spec *spec, struct error *err);
/* Adds what the user should know of the jobs so far: why they will wait, or take a whole card. */
void submission_warnings(const struct submission *submission, struct strings *warnings);

/* Fails, with the way to run `shell_line` instead, if the GPUs are another scheduler's. */
bool submission_is_allowed(const struct submission *submission, const char *shell_line,
                           struct error *err);
/* In place of sending: fails if a job follows one that the queue does not have. */
bool submission_check_dependencies(struct submission *submission, struct error *err);
/* Returns when the jobs are on the disk. The answer has their ids, in order, and notes. */
bool submission_send(struct submission *submission, struct answer *answer, struct error *err);
