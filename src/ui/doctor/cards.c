/* Checks each card: its health, its numbering, and whether jobs may use it. */

#include <unistd.h>

#include "node/machine/allowed_gpus.h"
#include "nvidia/advice.h"
#include "nvidia/names.h"
#include "ui/doctor/internal.h"

static void check_card(struct checkup *checkup, size_t index)
{
    const struct gpu *gpu = &checkup->machine.sample.gpus[index];
    const struct drain *drain = drain_on(&checkup->machine, index, geteuid());
    AUTO_FREE char *default_mode = text_format("as root, `nvidia-smi -i %zu -c DEFAULT`", index);
    AUTO_FREE char *undrain = text_format("once it is healthy, `gpulot undrain %zu`", index);
    if (gpu->lost)
        add_finding(checkup, "gpus", BROKEN, ADVICE_CARD_LOST,
                    gpu->hung ? "the driver hangs when asked about GPU %zu" : "GPU %zu is lost",
                    index);
    else if (gpu->prohibited)
        add_finding(checkup, "gpus", LIMITED, default_mode, "GPU %zu is in prohibited compute mode",
                    index);
    else if (gpu->exclusive)
        add_finding(checkup, "gpus", LIMITED, default_mode,
                    "GPU %zu allows only one process at a time, so it cannot be shared", index);
    else if (drain)
        add_finding(checkup, "gpus", LIMITED, undrain, "GPU %zu is drained: %s", index,
                    drain->reason);
}

static void check_numberings(struct checkup *checkup)
{
    const struct sample *sample = &checkup->machine.sample;
    bool cuda_differs = false, nodes_differ = false;
    for (size_t i = 0; i < sample->card_count; i++) {
        cuda_differs |= checkup->cuda_indexes[i] >= 0 && checkup->cuda_indexes[i] != (int64_t)i;
        nodes_differ |= !sample->gpus[i].lost && sample->gpus[i].minor != (int64_t)i;
    }
    if (cuda_differs)
        add_finding(checkup, "numbering", WORKS, NULL,
                    "CUDA's numbers are not nvidia-smi's, which gpulot shows; outside "
                    "gpulot, " GPU_ORDER_VARIABLE "=" GPU_ORDER_BY_BUS " makes them agree");
    if (nodes_differ)
        add_finding(checkup, "numbering", WORKS, NULL,
                    "the N of /dev/" CARD_NODE_PREFIX
                    "N is not nvidia-smi's number; that matters in gres.conf and "
                    "for `docker run --device`");
    if (!cuda_differs && !nodes_differ && checkup->has_cuda)
        add_finding(checkup, "numbering", WORKS, NULL,
                    "nvidia-smi, CUDA and the device nodes agree");
}

static void check_displays(struct checkup *checkup)
{
    const struct sample *sample = &checkup->machine.sample;
    bool any = false;
    for (size_t i = 0; i < sample->card_count; i++) {
        any |= sample->gpus[i].display;
        if (sample->gpus[i].display && checkup->cards & card_bit(i))
            add_finding(checkup, "display", LIMITED,
                        "leave the desktop room with --gpu-mem, or name other cards in the setting "
                        "use_gpus",
                        "GPU %zu drives a display and takes jobs, which may make the desktop slow",
                        i);
        else if (sample->gpus[i].display)
            add_finding(checkup, "display", WORKS, NULL,
                        "GPU %zu drives a display and gets no jobs; `use_gpus = all` changes that",
                        i);
    }
    if (!any)
        add_finding(checkup, "display", WORKS, NULL, "no card drives one");
}

static void find_offered(struct checkup *checkup)
{
    AUTO(error) why_none = {0};
    AUTO(error) err = {0};
    struct machine *machine = &checkup->machine;
    drains_read(machine);
    const struct drain *drain = drain_on(machine, ON_HOST, geteuid());
    if (!allowed_gpus_find(machine, &checkup->cards, &why_none, &err)) {
        checkup->cards = 0;
        add_finding(checkup, "settings", BROKEN, "name GPUs of this machine there, or remove it",
                    "%s", err.message);
    } else if (!checkup->cards) {
        add_finding(checkup, "gpus", BROKEN, "until then, only jobs with --gpus 0 can run", "%s",
                    why_none.message);
    } else if (drain) {
        add_finding(checkup, "gpus", LIMITED, "`gpulot undrain`", "the machine is drained: %s",
                    drain->reason);
    }
}

void check_cards(struct checkup *checkup)
{
    const struct sample *sample = &checkup->machine.sample;
    if (!sample->gpu_count)
        return;
    if (checkup->has_home)
        find_offered(checkup);
    for (size_t i = 0; i < sample->gpu_count; i++)
        check_card(checkup, i);
    check_numberings(checkup);
    check_displays(checkup);
}
