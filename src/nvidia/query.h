/* NVIDIA's GPUs, through libraries that are loaded at run time. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "nvidia/gpu.h"

/* NVML can hang for good, so only the sampler calls these.
 *
 * A card that NVML has attached has its node open until nvidia_close(). This attaches them all. */
struct nvidia *nvidia_open(size_t *gpu_count, struct error *err);
/* This attaches none until it is read. Cards are then found by the addresses in their `struct gpu`,
 * since `gpu_count` may include some that this process cannot use. */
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
void nvidia_read_sensors(struct nvidia *nvidia, size_t card, struct gpu *gpu);
/* An Xid that leaves the card unusable, if there has been one since the last call; otherwise 0.
 * The driver keeps them only from the first nvidia_read() of the card on. */
int nvidia_fatal_xid(const struct nvidia *nvidia, size_t card);
void nvidia_close(struct nvidia *nvidia);

/* The UUIDs in the order that CUDA numbers them, each on a line, or NULL. Asks in a child. */
char *nvidia_cuda_order(void);
/* Likewise, with more on each line: "UUID MAJOR.MINOR VERSION", its capability and CUDA's version.
 */
char *nvidia_cuda_capabilities(void);
