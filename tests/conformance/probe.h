/* What the experiments of driver-probe share.
 *
 * An experiment runs in a child process that has not loaded the driver yet. It gives each of its
 * answers with answer(), and leaves cleaning up to the end of its process. An answer says what the
 * driver did, in words that do not depend on the card or on how many cards there are. Whatever
 * does depend on them has a name that starts with "figure.". */
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "nvidia/call.h"
#include "nvidia/cuda.h"

enum {
    MOST_ANSWERS = 10,
    PIECE_MIB = 256, /* what an experiment allocates: large enough to stand out in NVML's figures */
    TEXT_SIZE = 160,
};

#define BYTES(mib) ((size_t)(mib) << 20)

struct experiment {
    void (*run)(void);
    const char *names[MOST_ANSWERS];
    bool needs_no_card;
};

/* Each list ends with an entry whose `run` is NULL. */
extern const struct experiment driver_experiments[], visibility_experiments[], node_experiments[],
    context_experiments[], memory_experiments[], exit_experiments[], checkpoint_experiments[],
    mps_experiments[];

/* The card that the probe uses, which is CUDA's device 0. The first experiment fills this in. */
struct probed_card {
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    char bus_id[NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE];
    int minor;      /* -1 if it has no node of its own */
    unsigned count; /* of all cards that NVML lists */
};

extern struct probed_card *card;
/* An empty directory, which is removed when the experiment has ended. */
extern const char *scratch_directory;

/* Answers */

void answer(const char *name, const char *pattern, ...) PRINTF(2, 3);
void answer_yes_no(const char *name, bool yes);
/* Ends the experiment. Each answer that is still missing becomes "untried: " and this reason. */
_Noreturn void untried(const char *pattern, ...) PRINTF(1, 2);
/* Memory that the experiment shares with the processes that it forks afterwards. Zeroed. */
void *shared_memory(size_t size);

/* The driver. A function that it lacks gives CUDA_ERROR_NOT_FOUND or NVML's equivalent. */

void *driver_library(const char *name);
#define CU(name, ...) CALL(driver_library(CUDA_LIBRARY), CUDA_ERROR_NOT_FOUND, name, __VA_ARGS__)
#define ML(name, ...) \
    CALL(driver_library("libnvidia-ml.so.1"), NVML_ERROR_FUNCTION_NOT_FOUND, name, __VA_ARGS__)

/* For calls that only prepare an experiment: a failure makes the rest of it untried. */
#define NEED_CU(name, ...) need(#name, CU(name, __VA_ARGS__))
#define NEED_ML(name, ...) need(#name, ML(name, __VA_ARGS__))
void need(const char *call, int result);
void need_several_cards(void);
/* Leaves the experiment untried on a driver older than that CUDA version, such as 12040. */
void need_cuda_version(int version);

/* Starts CUDA, and describes the outcome: "error 100", "1 device" or "all devices". */
const char *start_cuda(void);
/* Starts CUDA on the probed card alone, with no context. */
void open_cuda(void);
/* The same, and makes the card's primary context current. */
void open_context(void);
/* Starts NVML if need be, and gives the probed card's handle. */
nvmlDevice_t nvml_card(void);
/* The UUID of a CUDA device, as NVML writes it. */
char *uuid_of_device(CUdevice device);
CUdeviceptr allocate_piece(void);
/* Has the card write to all of a piece, and waits for that. */
void write_piece(CUdeviceptr address);
/* Managed memory beyond what the card has free can hang the card. */
void need_room_for_managed_memory(void);

/* Memory, as NVML shows it */

int64_t card_used_mib(void);
/* -1 if NVML does not list that process on the probed card, or gives no figure for it. */
int64_t process_used_mib(pid_t pid);
/* Answers "yes" if `growth_mib` is about PIECE_MIB and "no" if it is about nothing. Any other
 * growth leaves the answer untried, since another program may have caused it. */
void answer_piece_counted(const char *name, int64_t growth_mib);

/* Other processes */

/* Runs `prepare` in a child, and returns once it has. The child then calls `when_told`, which may
 * be NULL, each time that tell_helper() is called. Call this before loading the driver. */
struct helper *start_helper(void (*prepare)(void), int (*when_told)(void));
pid_t helper_pid(const struct helper *helper);
void tell_helper(struct helper *helper);
/* Waits for `when_told` to return, and stores its result. False if it takes over `limit_ms`. */
bool helper_replies(struct helper *helper, int64_t limit_ms, int *result);
/* Kills a process that this experiment started, and reaps it. */
void kill_and_reap(pid_t pid);
