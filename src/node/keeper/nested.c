#include "node/keeper/nested.h"

#include <unistd.h>

#include "core/job/outer_environment.h"
#include "node/fence/fence.h"
#include "node/keeper/record.h"
#include "node/watchdog/watchdog.h"

bool nested_call_keeper(void)
{
    const char *lots = getenv(WATCHDOG_LOT_VARIABLE);
    return lots && watchdog_call_keeper(lots);
}

bool machine_open_outside_job(struct machine *machine, struct error *err)
{
    struct strings env = {0};
    strings_add_all(&env, environ);
    const char *record = getenv(RECORD_VARIABLE);
    if (record) {
        watchdog_strip_environment(&env);
        outer_env_restore(&env);
    }
    if (!machine_open(machine, &env, err))
        return false;
    const char *within_home = record ? text_after(record, machine->home.local) : NULL;
    if (within_home && *within_home == '/' && record_is_locked(record))
        machine->sampler.delegate = nested_call_keeper;
    return true;
}

/* Adds the GPUs that a list names, by their places in the lot or else by their indexes, unless
 * there is one that the lot does not have. */
static bool add_named(const struct lot *lot, const struct strings *list, bool by_place,
                      struct strings *uuids)
{
    AUTO(strings) named = {0};
    FOR_EACH(entry, list) {
        int64_t number;
        bool is_number = text_to_integer(*entry, 0, MOST_GPUS, &number);
        FOR_EACH(gpu, &lot->gpus)
            if (is_number ? number == (by_place ? gpu - lot->gpus.items : gpu->index)
                          : text_after(gpu->uuid, *entry) != NULL)
                strings_add(&named, gpu->uuid);
    }
    if (named.count == list->count)
        strings_add_all(uuids, named.items);
    return named.count == list->count;
}

/* It reads the job's CUDA_VISIBLE_DEVICES as the cap library does. */
static void choose_gpus(const struct record *outer, struct strings *uuids)
{
    const struct lot *lot = &outer->launch.lot;
    const char *value = getenv("CUDA_VISIBLE_DEVICES");
    bool unfenced = text_equal(outer->outcome.fence, fence_level_name(FENCE_ENVIRONMENT));
    AUTO(strings) list = {0};
    strings_split(&list, text_equal(value, "-1") ? "" : or_empty(value), ", ");
    if (value &&
        ((unfenced && add_named(lot, &list, false, uuids)) || add_named(lot, &list, true, uuids)))
        return;
    FOR_EACH(gpu, &lot->gpus)
        strings_add(uuids, gpu->uuid);
}

bool machine_narrow_to_job(struct machine *machine)
{
    const char *path = getenv(RECORD_VARIABLE);
    AUTO(record) outer = {0};
    if (!path || !record_is_locked(path) || !record_read(path, &outer) ||
        !text_equal(outer.launch.device_dir, machine->settings.device_dir))
        return false;
    const struct request *request = &outer.launch.spec.request;
    enclosure_free(&machine->enclosure);
    machine->enclosure.ledger_prefix = text_format("%s" LEDGER_INFIX, path);
    machine->enclosure.gpu_mem_mib = request->gpu_mem_mib;
    /* A job inside an automatic lot makes it grow like any other of its processes. */
    if (outer.launch.sizing.origin && outer.launch.lot.gpus.count)
        machine->enclosure.gpu_mem_mib = outer.launch.lot.gpus.items[0].reach_mib;
    choose_gpus(&outer, &machine->enclosure.uuids);
    /* A job that left these at their defaults has said nothing about them. */
    if (request->cpus > 1)
        machine->settings.cpus = request->cpus;
    if (request->mem_mib)
        machine->settings.mem_mib = request->mem_mib;
    return true;
}
