/* Reads a script as `submit` would, and says in one line what came of it. */
#pragma once

#include <inttypes.h>

#include "compat/sbatch/sbatch.h"
#include "unit.h"

#define NOON_MS INT64_C(1893499200000) /* 2030-01-01T12:00:00Z */

struct reading {
    struct job_spec spec;
    struct sbatch_result result;
    struct error err;
};

static inline void reading_free(struct reading *reading)
{
    job_spec_free(&reading->spec);
    sbatch_result_free(&reading->result);
    error_free(&reading->err);
}

static inline struct sbatch_input input_of(const char *script)
{
    return (struct sbatch_input){
        .path = "job.sh",
        .text = script,
        .size = strlen(script),
        .machine = {.cpus = 16, .mem_mib = 64000, .card_mib = 8000, .gpus = 4},
        .now_ms = NOON_MS,
    };
}

static inline struct reading read_input(struct sbatch_input input)
{
    struct reading reading = {0};
    bool valid = sbatch_read(&input, &reading.spec, &reading.result, &reading.err);
    assert_true(valid == !reading.err.message);
    return reading;
}

/* A script whose line 2 is "#SBATCH " and `options`, which may go on to further lines. */
static inline struct reading read_options(const char *options)
{
    AUTO_FREE char *script = text_format("#!/bin/sh\n#SBATCH %s\ntrue\n", options);
    return read_input(input_of(script));
}

static inline void add_number(struct buffer *out, const char *name, int64_t number, int64_t usual)
{
    if (number != usual)
        buffer_printf(out, " %s=%" PRId64, name, number);
}

static inline void add_text(struct buffer *out, const char *name, const char *text,
                            const char *usual)
{
    if (!text_equal(text, usual))
        buffer_printf(out, " %s=%s", name, or_empty(text));
}

/* The error, or all that differs from a script with no options. */
static inline char *summary_of(const struct reading *reading)
{
    if (reading->err.message)
        return text_copy(reading->err.message);
    const struct job_spec *spec = &reading->spec;
    AUTO(buffer) out = {0};
    add_text(&out, "name", spec->name, "job.sh");
    add_number(&out, "gpus", spec->request.gpus, UNSET);
    add_text(&out, "type", spec->gpu_type, NULL);
    add_number(&out, "share", spec->request.gpu_mem_mib, UNSET);
    add_number(&out, "cpus", spec->request.cpus, UNSET);
    add_number(&out, "mem", spec->request.mem_mib, UNSET);
    add_number(&out, "time", spec->request.time_seconds, UNSET);
    add_number(&out, "priority", spec->request.priority, UNSET);
    add_number(&out, "retries", spec->request.retries, UNSET);
    add_text(&out, "array", spec->array, NULL);
    add_text(&out, "directory", spec->directory, NULL);
    add_text(&out, "input", spec->input, NULL);
    add_text(&out, "output", spec->output, spec->array ? "slurm-%A_%a.out" : "slurm-%j.out");
    add_text(&out, "error", spec->error, NULL);
    add_text(&out, "export", spec->export, NULL);
    add_number(&out, "open", spec->open_mode, OPEN_DEFAULT);
    add_number(&out, "hold", spec->hold, 0);
    add_number(&out, "requeue", spec->requeue, 0);
    add_number(&out, "begin", spec->begin_ms ? (spec->begin_ms - NOON_MS) / 1000 : UNSET, UNSET);
    if (spec->warning.signal)
        buffer_printf(&out, " signal=%s%" PRId64 "@%" PRId64, spec->warning.script_only ? "B:" : "",
                      spec->warning.signal, spec->warning.seconds);
    static const char *const kinds[] = {"ok", "any", "notok", "start", "corr", "namesakes"};
    FOR_EACH(after, &spec->after) {
        add_text(&out, kinds[after->kind], or_empty(after->jobs), NULL);
        add_number(&out, "delay", after->delay_seconds, 0);
    }
    add_number(&out, "any_one", spec->after_any_one, 0);
    return text_trimmed(or_empty(out.data));
}
