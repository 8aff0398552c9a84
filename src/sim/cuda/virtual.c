/* Virtual memory: what cuMemCreate makes lasts as long as a handle or a mapping refers to it. */

#include <stdlib.h>

#include "sim/cuda/driver.h"

#define GRANULE (2 * MIB)

struct memory {
    CUmemGenericAllocationHandle handle;
    const struct card *card; /* NULL for host memory */
    size_t bytes;
    unsigned handles, mappings;
    LIST_ENTRY(memory) others;
};

struct mapping {
    CUdeviceptr address;
    size_t bytes;
    struct memory *memory;
    LIST_ENTRY(mapping) others;
};

static LIST_HEAD(, memory) memories;
static LIST_HEAD(, mapping) mappings;

CUdeviceptr addresses_take(size_t bytes)
{
    /* Above all that mmap hands out. */
    static CUdeviceptr next = UINT64_C(1) << 60;
    CUdeviceptr taken = next;
    next += (bytes + GRANULE - 1) / GRANULE * GRANULE;
    return taken;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)alignment, (void)hint;
    ENTER();
    if (!address || !bytes || bytes % GRANULE || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *address = addresses_take(bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    return address && bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    if (!handle || !properties || !bytes || bytes % GRANULE || flags)
        return CUDA_ERROR_INVALID_VALUE;
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    const struct card *card = on_device ? device_card(properties->location.id) : NULL;
    if (on_device && !card)
        return CUDA_ERROR_INVALID_DEVICE;
    struct memory *memory = malloc(sizeof *memory);
    if (!memory || (card && !card_charge(card, bytes, true))) {
        free(memory);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = (uintptr_t)memory;
    *memory = (struct memory){*handle, card, bytes, .handles = 1};
    LIST_INSERT_HEAD(&memories, memory, others);
    return CUDA_SUCCESS;
}

static struct memory *find_memory(CUmemGenericAllocationHandle handle)
{
    struct memory *memory = LIST_FIRST(&memories);
    while (memory && (memory->handle != handle || !memory->handles))
        memory = LIST_NEXT(memory, others);
    return memory;
}

static struct mapping *find_mapping(CUdeviceptr address)
{
    struct mapping *mapping = LIST_FIRST(&mappings);
    while (mapping && address - mapping->address >= mapping->bytes)
        mapping = LIST_NEXT(mapping, others);
    return mapping;
}

static void free_if_unused(struct memory *memory)
{
    if (memory->handles || memory->mappings)
        return;
    if (memory->card)
        card_refund(memory->card, memory->bytes, true);
    LIST_REMOVE(memory, others);
    free(memory);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();
    struct mapping *mapping = find_mapping((uintptr_t)address);
    if (!handle || !mapping)
        return CUDA_ERROR_INVALID_VALUE;
    mapping->memory->handles++;
    *handle = mapping->memory->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    struct memory *memory = find_memory(handle);
    if (!memory)
        return CUDA_ERROR_INVALID_VALUE;
    memory->handles--;
    free_if_unused(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct memory *memory = find_memory(handle);
    if (!memory || bytes != memory->bytes || offset || flags || find_mapping(address))
        return CUDA_ERROR_INVALID_VALUE;
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *mapping = (struct mapping){address, bytes, memory};
    LIST_INSERT_HEAD(&mappings, mapping, others);
    memory->mappings++;
    return CUDA_SUCCESS;
}

/* The range must be made of whole mappings. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    for (CUdeviceptr at = address; at != address + bytes;) {
        const struct mapping *mapping = find_mapping(at);
        if (!mapping || mapping->address != at || mapping->bytes > address + bytes - at)
            return CUDA_ERROR_INVALID_VALUE;
        at += mapping->bytes;
    }
    for (struct mapping *mapping = LIST_FIRST(&mappings), *next; mapping; mapping = next) {
        next = LIST_NEXT(mapping, others);
        if (mapping->address - address >= bytes)
            continue;
        mapping->memory->mappings--;
        free_if_unused(mapping->memory);
        LIST_REMOVE(mapping, others);
        free(mapping);
    }
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuMemAddressReserve, cuMemAddressReserve, 10020);
REGISTER_PROC(cuMemAddressFree, cuMemAddressFree, 10020);
REGISTER_PROC(cuMemCreate, cuMemCreate, 10020);
REGISTER_PROC(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000);
REGISTER_PROC(cuMemRelease, cuMemRelease, 10020);
REGISTER_PROC(cuMemMap, cuMemMap, 10020);
REGISTER_PROC(cuMemUnmap, cuMemUnmap, 10020);
