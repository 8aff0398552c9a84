#include "ui/cli/outages.h"

#include <stdio.h>
#include <unistd.h>

enum {
    LOST_SAMPLE_AGE_MS = 5000,
    DRIVER_PATIENCE_MS = 500,
};

static bool start_no_sampler(void)
{
    return false;
}

static void read_last_sample(struct machine *machine)
{
    AUTO(error) ignored = {0};
    AUTO(sampler) sampler = {0};
    if (!sampler_open(&sampler, machine->sampler_path, &ignored))
        return;
    sampler.delegate = start_no_sampler;
    sampler_read(&sampler, 0, 0, &machine->sample);
}

/* An old sample will do to number the drained GPUs, but a lost one may have come back since. */
static bool needs_new_sample(const struct machine *machine)
{
    for (size_t i = 0; i < machine->sample.gpu_count; i++)
        if (machine->sample.gpus[i].lost)
            return true;
    return machine->drains.count && !machine->sample.gpu_count;
}

static const char *reason_of(const struct drain *drain)
{
    return *drain->reason ? drain->reason : "it was drained with `gpulot drain`";
}

/* NULL if the GPU is in service, or is out only as a part of its card or of the machine. */
static const char *why_out(const struct machine *machine, size_t index)
{
    const struct gpu *gpu = &machine->sample.gpus[index];
    if (gpu->lost)
        return gpu->instance ? NULL : "the driver has lost it";
    const struct drain *drain = drain_on(machine, index, geteuid());
    return drain && text_equal(drain->uuid, gpu->uuid) ? reason_of(drain) : NULL;
}

static void add_if_new(struct outages *outages, const char *what, const char *why,
                       struct strings *notes)
{
    AUTO_FREE char *note = text_format("%s is out of service: %s", what, why);
    if (strings_contain(&outages->said, note))
        return;
    strings_add(&outages->said, note);
    strings_add(notes, note);
}

void outages_find_new(struct outages *outages, struct client *client, struct strings *notes)
{
    struct machine *machine = &client->machine;
    drains_read(machine);
    if (client->uses_system)
        drains_keep_system_only(&machine->drains);
    read_last_sample(machine);
    if (needs_new_sample(machine))
        machine_refresh(machine, LOST_SAMPLE_AGE_MS, DRIVER_PATIENCE_MS);
    const struct drain *drain = drain_on(machine, ON_HOST, geteuid());
    if (drain)
        add_if_new(outages, "the machine", reason_of(drain), notes);
    for (size_t i = 0; i < machine->sample.gpu_count; i++) {
        const char *why = why_out(machine, i);
        AUTO_FREE char *what = why ? text_format("GPU %zu", i) : NULL;
        if (why)
            add_if_new(outages, what, why, notes);
    }
}

void outages_free(struct outages *outages)
{
    strings_free(&outages->said);
}

void outages_say(struct client *client)
{
    AUTO(outages) outages = {0};
    AUTO(strings) notes = {0};
    outages_find_new(&outages, client, &notes);
    fflush(stdout);
    FOR_EACH(note, &notes)
        say("%s", *note);
}
