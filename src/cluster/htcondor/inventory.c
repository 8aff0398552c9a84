#include "cluster/htcondor/inventory.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/env.h"
#include "cluster/htcondor/classad.h"
#include "node/machine/allowed_gpus.h"
#include "nvidia/names.h"
#include "nvidia/query.h"

enum {
    DRIVER_TIMEOUT_SECONDS = 60
};

static void give_up(int signal)
{
    static const char message[] = "gpulot: NVIDIA's driver does not answer\n";
    (void)signal;
    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0 ? 2 : EXIT_FAILURE);
}

/* The startd does nothing until it has its inventory, so time out if the driver hangs. */
static bool read_cards(struct sample *sample, struct error *err)
{
    signal(SIGALRM, give_up);
    alarm(DRIVER_TIMEOUT_SECONDS);
    bool found = nvidia_read_once(sample, err);
    alarm(0);
    return found || error_context(err, "found no GPU");
}

bool inventory_take(struct inventory *inventory, const char *only, struct error *err)
{
    struct machine *machine = &inventory->machine;
    const struct sample *sample = &machine->sample;
    AUTO(error) why_none = {0};
    strings_add_all(&machine->env, environ);
    env_unset(&machine->env, VISIBLE_GPUS_VARIABLE);
    if (!settings_load(&machine->settings, &machine->env, err) ||
        !read_cards(&machine->sample, err))
        return false;
    if (only)
        inventory->cards = cards_from_uuids(sample, only);
    else if (!allowed_gpus_find(machine, &inventory->cards, &why_none, err))
        return false;
    for (size_t i = 0; i < sample->gpu_count; i++)
        if (sample->gpus[i].lost || sample->gpus[i].prohibited || !sample->gpus[i].total_mib)
            inventory->cards &= ~card_bit(i);
    return inventory->cards ||
           error_set(err, "none of the GPUs that were asked for works and has memory of its own");
}

void inventory_free(struct inventory *inventory)
{
    machine_free(&inventory->machine);
}

struct card_id card_id_of(const char *uuid)
{
    struct card_id id = {{0}};
    memcpy(id.text, uuid, strnlen(uuid, sizeof id.text - 1));
    return id;
}

static void write_ids(const struct sample *sample, card_set cards, const struct discovery *how,
                      struct buffer *out)
{
    AUTO(strings) ids = {0};
    for (int64_t round = 0; round < (how->packed ? 1 : how->repeats); round++)
        for (size_t i = 0; i < sample->gpu_count; i++)
            for (int64_t n = how->packed ? how->repeats : 1; n > 0 && cards & card_bit(i); n--)
                strings_add(&ids, card_id_of(sample->gpus[i].uuid).text);
    AUTO_FREE char *list = strings_join(&ids, ", ");
    buffer_printf(out, "DetectedGPUs=\"%s\"\n", list);
}

static void write_capability(const char *capabilities, const char *uuid, struct buffer *out)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(capabilities), "\n");
    FOR_EACH(line, &lines) {
        AUTO(strings) words = {0};
        strings_split(&words, *line, " ");
        int64_t version;
        if (words.count == 3 && text_equal(words.items[0], uuid) &&
            text_to_integer(words.items[2], 0, INT32_MAX, &version))
            buffer_printf(out, "Capability=%s; DriverVersion=%d.%d; MaxSupportedVersion=%d; ",
                          words.items[1], (int)version / 1000, (int)version % 1000 / 10,
                          (int)version);
    }
}

void discovery_write(const struct sample *sample, card_set cards, const struct discovery *how,
                     struct buffer *out)
{
    write_ids(sample, cards, how, out);
    for (size_t i = 0; i < sample->gpu_count; i++) {
        if (!(cards & card_bit(i)))
            continue;
        const struct gpu *gpu = &sample->gpus[i];
        struct card_id id = card_id_of(gpu->uuid);
        AUTO_FREE char *name = classad_quote(gpu->name);
        buffer_printf(out, "GPU_%s=[ id=\"%s\"; ", id.text + strlen(CARD_UUID_PREFIX), id.text);
        write_capability(how->capabilities, gpu->uuid, out);
        buffer_printf(out, "DeviceName=%s; DeviceUuid=\"%s\"; GlobalMemoryMb=%" PRId64 "; ]\n",
                      name, gpu->uuid + strlen(CARD_UUID_PREFIX),
                      gpu_usable_mib(gpu, NO_HOST_MEMORY) / (how->divide ? how->repeats : 1));
    }
}
