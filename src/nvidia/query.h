/* NVIDIA's GPUs, through libraries that are loaded at run time. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "nvidia/gpu.h"

/* Starts NVML and attaches every card, which keeps its node open until nvidia_close(). Returns
 * NULL, with `err` set, if there is no driver or no card.
 *
 * NVML can hang forever, so call these functions only in the sampler, or under a time limit. */
struct nvidia *nvidia_open(size_t *gpu_count, struct error *err);
/* Like nvidia_open(), but a card is attached only when it is first read. Cards are then found by
 * the PCI address in their `struct gpu`, since `gpu_count` may include some that this process
 * cannot use. */
struct nvidia *nvidia_open_unattached(size_t *gpu_count, struct error *err);
bool nvidia_is_attached(const struct nvidia *nvidia, size_t card);
/* Attaches a card, fills in its identity and starts listening for its Xids. False if it is lost. */
bool nvidia_attach(struct nvidia *nvidia, size_t card, struct gpu *gpu);
/* Such as "575.57.08", or "" if it is unknown. */
void nvidia_driver_version(const struct nvidia *nvidia, char version[GPU_TEXT_SIZE]);
/* The first number of the driver's version, or 0. */
int64_t nvidia_driver(const struct nvidia *nvidia);
/* Brings a card of `sample` up to date, or marks it lost. Adds its MIG instances, and the
 * processes that use it or them. */
void nvidia_read(struct nvidia *nvidia, size_t card, struct sample *sample);
/* Fills in, once, the CPUs near GPU `index` and its distances to the GPUs that were read before it.
 * Anything that the driver does not report stays unknown. */
void topology_read(struct nvidia *nvidia, struct sample *sample, size_t index);
/* Fills in the card's temperature and power, or 0 for what is unknown. */
void nvidia_read_sensors(struct nvidia *nvidia, size_t card, struct gpu *gpu);
/* Returns an Xid (the driver's error code) that leaves the card unusable, if there has been one
 * since the last call; otherwise 0. Xids from before the card was attached are not seen. */
int nvidia_fatal_xid(const struct nvidia *nvidia, size_t card);
void nvidia_close(struct nvidia *nvidia);
/* Opens NVML, reads every card into a zeroed `sample`, and closes NVML again. */
bool nvidia_read_once(struct sample *sample, struct error *err);

/* Returns the GPUs' UUIDs, one on each line, in the order in which CUDA numbers them; or NULL on
 * failure. CUDA is started in a child process. */
char *nvidia_cuda_order(void);
/* The same, but each line is "UUID MAJOR.MINOR VERSION", with the compute capability and the
 * version of CUDA. */
char *nvidia_cuda_capabilities(void);
