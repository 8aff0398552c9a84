/* The simulator's nvidia-smi. It knows only what NVML tells it, and finds NVML with dlopen() and
 * dlsym() as the real program does, so a fence and a lot show in it in the same way. Its wording,
 * layout and exit codes are those of version 535; tests/nvidia/nvidia-smi.bats compares the two.
 * Like the real program, it prints its errors on standard output. */
#pragma once

#include "base/text.h"
#include "nvidia/call.h"

enum smi_exit {
    SMI_OK = 0,
    SMI_BAD_ARGUMENT = 2,
    SMI_NOT_AVAILABLE = 3,
    SMI_NOT_FOUND = 6,
    SMI_NO_DRIVER = 9,
    SMI_NO_LIBRARY = 12,
    SMI_GPU_LOST = 15,
    SMI_OTHER_ERROR = 255,
};

/* Calls a function of NVML, once start_nvml() has succeeded. */
#define NVML_CALL(name, ...) CALL(nvml_library, NVML_ERROR_FUNCTION_NOT_FOUND, name, __VA_ARGS__)
extern void *nvml_library;

/* A card, or a MIG instance with the index of its card. */
struct device {
    nvmlDevice_t handle;
    unsigned index;
    nvmlReturn_t status; /* the handle is valid only if this is NVML_SUCCESS */
};

struct devices {
    LIST(struct device);
};
DEFINE_LIST_FREE(devices);

struct listed_process {
    nvmlProcessInfo_v2_t info;
    char *name; /* safe to print */
    bool is_graphics;
};

struct listed_processes {
    LIST(struct listed_process);
};

/* Loads and starts NVML, or prints why it cannot. */
enum smi_exit start_nvml(void);
const char *nvml_error_text(nvmlReturn_t status);

/* Adds, in NVML's order, the cards that `ids` names by index, UUID or PCI bus id; all of them if
 * `ids` is empty. An id that names no card is ignored. */
void select_cards(const struct strings *ids, struct devices *cards);
void list_mig_instances(const struct device *card, struct devices *instances);

/* Adds the compute processes of a device, or its graphics processes. */
void list_processes(const struct device *device, bool graphics, struct listed_processes *processes);
void listed_processes_free(struct listed_processes *processes);
