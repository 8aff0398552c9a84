/* The commands, each in the file of its name, and what several of them share. */
#pragma once

#include "queue/client/client.h"
#include "ui/cli/command.h"

extern const struct command run_command, submit_command, queue_command, gpus_command, show_command,
    logs_command, wait_command, daemon_command, simulate_command, slurm_commands_command,
    complete_command, manual_command, pick_command, top_command, report_command, metrics_command,
    selftest_command;
extern const struct command cancel_command, retry_command, hold_command,
    release_command;                                        /* change.c */
extern const struct command drain_command, undrain_command; /* drain.c */
extern const struct command serve_command, keeper_command, sampler_command,
    warden_command;                      /* internal.c */
extern const struct command slurm_group; /* slurm.c */
extern const struct command slurm_config_command, slurm_check_command,
    slurm_keeper_command;                                      /* slurm_site.c */
extern const struct command doctor_command, trial_command;     /* doctor.c */
extern const struct command suspend_command, resume_command;   /* suspend.c */
extern const struct command condor_group, condor_wrap_command; /* condor.c */

extern const struct command *const all_commands[]; /* main.c; up to a NULL */

#define IDS_HELP                                                                                \
    "An ID is a number, a range (3-9), a task of an array (12_4), a whole array (12_*), or a\n" \
    "name, in which * and ? match anything."

extern const struct flag lot_flags[];   /* what any job may ask for */
extern const struct flag queue_flags[]; /* what only a job in the queue may */
extern const struct flag start_flags[]; /* what a new job may, in the queue or not */
extern const struct flag all_flags[];   /* for ask_for_change() */
extern const struct flag json_flags[];

/* Applies those of the flags that describe a job. */
bool apply_job_flags(const struct arguments *arguments, struct job_spec *spec, struct error *err);
/* client_open(), heeding --ignore-scheduler. */
bool open_for_starting(const struct arguments *arguments, struct client *client, struct error *err);
/* Claims a lot, with no daemon. Returns 0, or else the exit status of `run`. */
int await_lot(struct machine *machine, const struct demand *demand, bool will_wait, struct lot *lot,
              struct error *err);
/* Takes the operands as the question's selectors. */
void select_operands(const struct arguments *arguments, struct question *question);
/* Applies `verb` to the jobs that are named, or with --all to all. Returns 0 or an exit status. */
int ask_for_change(const struct arguments *arguments, enum verb verb, struct client *client,
                   struct answer *answer, struct error *err);
void say_notes(const struct answer *answer);
/* Lists the job that the question selects, with detail. More than one is an error. */
bool find_one_job(struct client *client, struct question *question, struct answer *answer,
                  struct error *err);
