/* Which driver and card this is, how the cards are ordered, and how functions are looked up. */

#include <stdio.h>
#include <unistd.h>

#include "probe.h"

static void find_card(void)
{
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE] = "";
    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE] = "";
    int cuda_version = 0;
    unsigned minor = 0;
    nvmlDevice_t handle = NULL;
    NEED_CU(cuInit, 0);
    NEED_CU(cuDriverGetVersion, &cuda_version);
    NEED_CU(cuDeviceGetName, name, sizeof name, 0);
    AUTO_FREE char *uuid = uuid_of_device(0);
    NEED_ML(nvmlInit_v2);
    NEED_ML(nvmlSystemGetDriverVersion, version, sizeof version);
    NEED_ML(nvmlDeviceGetCount_v2, &card->count);
    NEED_ML(nvmlDeviceGetHandleByUUID, uuid, &handle);
    card->minor = ML(nvmlDeviceGetMinorNumber, handle, &minor) == NVML_SUCCESS ? (int)minor : -1;
    nvmlPciInfo_t pci = {0};
    if (ML(nvmlDeviceGetPciInfo_v3, handle, &pci) == NVML_SUCCESS)
        memcpy(card->bus_id, pci.busId, sizeof card->bus_id);
    snprintf(card->uuid, sizeof card->uuid, "%s", uuid);

    answer("probe.source", "%s", text_after(name, "Simulated") ? "the simulator" : "a real driver");
    answer("figure.driver", "%s", version);
    answer("figure.cuda", "%d.%d", cuda_version / 1000, cuda_version % 1000 / 10);
    answer("figure.card", "%s", name);
    answer("figure.card_count", "%u", card->count);
}

static nvmlDevice_t card_at(unsigned index)
{
    nvmlDevice_t handle = NULL;
    NEED_ML(nvmlDeviceGetHandleByIndex_v2, index, &handle);
    return handle;
}

static void order_of_cards(void)
{
    need_several_cards();
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    NEED_ML(nvmlInit_v2);
    NEED_CU(cuInit, 0);
    bool by_address = true, cuda_agrees = true;
    uint64_t last_address = 0;
    for (unsigned i = 0; i < card->count; i++) {
        nvmlPciInfo_t pci = {0};
        char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
        NEED_ML(nvmlDeviceGetPciInfo_v3, card_at(i), &pci);
        NEED_ML(nvmlDeviceGetUUID, card_at(i), uuid, sizeof uuid);
        uint64_t address = (uint64_t)pci.domain << 16 | pci.bus << 8 | pci.device;
        by_address &= address >= last_address;
        last_address = address;
        AUTO_FREE char *cuda_uuid = uuid_of_device((CUdevice)i);
        cuda_agrees &= text_equal(uuid, cuda_uuid);
    }
    answer_yes_no("order.nvml_by_pci_address", by_address);
    answer_yes_no("order.cuda_by_pci_bus_id_matches_nvml", cuda_agrees);
}

/* The driver does not say which card it takes to be fastest, so its default order is a figure. */
static void default_order(void)
{
    need_several_cards();
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_DEVICE_ORDER");
    NEED_ML(nvmlInit_v2);
    NEED_CU(cuInit, 0);
    AUTO(buffer) text = {0};
    for (unsigned i = 0; i < card->count; i++) {
        AUTO_FREE char *uuid = uuid_of_device((CUdevice)i);
        nvmlDevice_t handle = NULL;
        unsigned minor = 0;
        NEED_ML(nvmlDeviceGetHandleByUUID, uuid, &handle);
        NEED_ML(nvmlDeviceGetMinorNumber, handle, &minor);
        buffer_printf(&text, "%s%u", i ? " " : "", minor);
    }
    answer("figure.minors_in_cuda_order", "%s", text.data);
}

static void card_in_mig_mode(void)
{
    NEED_ML(nvmlInit_v2);
    for (unsigned i = 0; i < card->count; i++) {
        unsigned mode = 0, pending = 0;
        if (ML(nvmlDeviceGetMigMode, card_at(i), &mode, &pending) != NVML_SUCCESS ||
            mode != NVML_DEVICE_MIG_ENABLE)
            continue;
        unsetenv("CUDA_VISIBLE_DEVICES");
        answer("mig.cuda_sees", "%s", start_cuda());
        if (geteuid() == 0)
            untried("root may read more than other users");
        answer("mig.memory_of_card", "result %d",
               ML(nvmlDeviceGetMemoryInfo, card_at(i), &(nvmlMemory_t){0}));
        return;
    }
    untried("no card is in MIG mode");
}

/* Which of the driver's exports cuGetProcAddress gives for a name. */
static void answer_lookup(const char *name, const char *symbol, int version, cuuint64_t flags)
{
    static const char *const suffixes[] = {"", "_v2", "_v3", "_v4", "_ptsz"};
    void *found = NULL;
    CUresult result = CU(cuGetProcAddress, symbol, &found, version, flags);
    answer(name, "result %d, %s", result, found ? "a function that is not exported" : "nothing");
    for (size_t i = 0; found && i < COUNT(suffixes); i++) {
        AUTO_FREE char *exported = text_format("%s%s", symbol, suffixes[i]);
        if (dlsym(driver_library(CUDA_LIBRARY), exported) == found)
            answer(name, "result %d, %s", result, exported);
    }
}

static void answer_lookup_v2(const char *name, const char *symbol, int version)
{
    void *found = NULL;
    CUdriverProcAddressQueryResult status = 0;
    CUresult result = CU(cuGetProcAddress_v2, symbol, &found, version, 0, &status);
    answer(name, "result %d, status %d, %s", result, status, found ? "a function" : "nothing");
}

/* All before cuInit, as the CUDA runtime does it. */
static void look_up_functions(void)
{
    answer_lookup("lookup.cuMemAlloc_3020", "cuMemAlloc", 3020, 0);
    answer_lookup("lookup.cuCtxCreate_11030", "cuCtxCreate", 11030, 0);
    answer_lookup("lookup.cuCtxCreate_11040", "cuCtxCreate", 11040, 0);
    answer_lookup("lookup.per_thread_stream", "cuMemAllocAsync", 11020,
                  CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    answer_lookup("lookup.unknown_name", "cuNoSuchFunction", 11020, 0);
    answer_lookup("lookup.version_too_old", "cuMemAllocAsync", 10000, 0);
    need_cuda_version(12000);
    answer_lookup_v2("lookup.v2_known_name", "cuMemAlloc", 12000);
    answer_lookup_v2("lookup.v2_unknown_name", "cuNoSuchFunction", 12000);
    answer_lookup_v2("lookup.v2_version_too_old", "cuMemAllocAsync", 10000);
}

const struct experiment driver_experiments[] = {
    {find_card,
     {"probe.source", "figure.driver", "figure.cuda", "figure.card", "figure.card_count"}},
    {order_of_cards, {"order.nvml_by_pci_address", "order.cuda_by_pci_bus_id_matches_nvml"}},
    {default_order, {"figure.minors_in_cuda_order"}},
    {card_in_mig_mode, {"mig.cuda_sees", "mig.memory_of_card"}},
    {look_up_functions,
     {"lookup.cuMemAlloc_3020", "lookup.cuCtxCreate_11030", "lookup.cuCtxCreate_11040",
      "lookup.per_thread_stream", "lookup.unknown_name", "lookup.version_too_old",
      "lookup.v2_known_name", "lookup.v2_unknown_name", "lookup.v2_version_too_old"},
     .needs_no_card = true},
    {0},
};
