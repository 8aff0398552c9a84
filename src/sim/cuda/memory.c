/* Plain device memory. A block is an anonymous mapping, so it takes host memory only where a
 * program writes to it. */

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sim/cuda/driver.h"

static void *blocks_by_address;

/* Blocks that overlap are equal, which finds one by any address inside it. */
static int compare_blocks(const void *a, const void *b)
{
    const struct block *first = a, *second = b;
    uintptr_t start = (uintptr_t)first->data, other = (uintptr_t)second->data;
    if (start < other)
        return other - start < first->bytes ? 0 : -1;
    return start - other < second->bytes ? 0 : 1;
}

const struct card *resident_card(const struct card *card, bool managed)
{
    return managed && hardware_has_fault("managed-on-host") ? NULL : card;
}

CUresult block_allocate(CUcontext context, size_t bytes, bool listed, CUdeviceptr *address)
{
    if (!address || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    const struct card *card = resident_card(context->card, !listed);
    if (card && !card_charge(card, bytes, listed))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct block *block = malloc(sizeof *block);
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block && data != MAP_FAILED) {
        *block = (struct block){data, bytes, card, listed};
        if (tsearch(block, &blocks_by_address, compare_blocks)) {
            LIST_INSERT_HEAD(&context->blocks, block, siblings);
            *address = (uintptr_t)data;
            return CUDA_SUCCESS;
        }
    }
    if (data != MAP_FAILED)
        munmap(data, bytes);
    free(block);
    if (card)
        card_refund(card, bytes, listed);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

struct block *block_find(CUdeviceptr address)
{
    struct block key = {(char *)(uintptr_t)address, 1}; // NOLINT(performance-no-int-to-ptr)
    struct block **found = tfind(&key, &blocks_by_address, compare_blocks);
    return found ? *found : NULL;
}

void block_free(struct block *block)
{
    tdelete(block, &blocks_by_address, compare_blocks);
    LIST_REMOVE(block, siblings);
    munmap(block->data, block->bytes);
    if (block->card)
        card_refund(block->card, block->bytes, block->listed);
    free(block);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER_CONTEXT();
    if (free_bytes)
        *free_bytes = card_free_bytes(context->card);
    return total_bytes ? cuDeviceTotalMem_v2(total_bytes, context->device) : CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER_CONTEXT();
    return block_allocate(context, bytes, true, address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER();
    if (address == 0)
        return CUDA_SUCCESS;
    struct block *block = block_find(address);
    if (!block || (uintptr_t)block->data != address)
        return CUDA_ERROR_INVALID_VALUE;
    block_free(block);
    return CUDA_SUCCESS;
}

/* Where `count` items of `size` bytes are kept, or NULL unless one block holds them all. */
static void *contents(CUdeviceptr address, size_t count, size_t size)
{
    const struct block *block = block_find(address);
    size_t offset = block ? address - (uintptr_t)block->data : 0;
    return block && offset % size == 0 && count <= (block->bytes - offset) / size
               ? block->data + offset
               : NULL;
}

static CUresult copy(void *to, const void *from, size_t bytes)
{
    if (!to || !from)
        return bytes ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    memmove(to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    ENTER_CONTEXT();
    return copy(contents(to, bytes, 1), from, bytes);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    ENTER_CONTEXT();
    return copy(to, contents(from, bytes, 1), bytes);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    ENTER_CONTEXT();
    return copy(contents(to, bytes, 1), contents(from, bytes, 1), bytes);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count)
{
    ENTER_CONTEXT();
    void *bytes = contents(to, count, 1);
    if (!bytes)
        return CUDA_ERROR_INVALID_VALUE;
    memset(bytes, value, count);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count)
{
    ENTER_CONTEXT();
    unsigned *words = contents(to, count, sizeof *words);
    if (!words)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        words[i] = value;
    return CUDA_SUCCESS;
}

/* No simulated process can open the handle, but the exporter can no longer be checkpointed. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER_CONTEXT();
    if (!handle || !contents(address, 1, 1))
        return CUDA_ERROR_INVALID_VALUE;
    *handle = (CUipcMemHandle){0};
    memcpy(handle->reserved, &address, sizeof address);
    own_checkpoint()->has_exported = true;
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuIpcGetMemHandle, cuIpcGetMemHandle, 4010);
REGISTER_PROC(cuMemGetInfo, cuMemGetInfo_v2, 3020);
REGISTER_PROC(cuMemAlloc, cuMemAlloc_v2, 3020);
REGISTER_PROC(cuMemFree, cuMemFree_v2, 3020);
REGISTER_PROC(cuMemcpyHtoD, cuMemcpyHtoD_v2, 3020);
REGISTER_PROC(cuMemcpyDtoH, cuMemcpyDtoH_v2, 3020);
REGISTER_PROC(cuMemcpyDtoD, cuMemcpyDtoD_v2, 3020);
REGISTER_PROC(cuMemsetD8, cuMemsetD8_v2, 3020);
REGISTER_PROC(cuMemsetD32, cuMemsetD32_v2, 3020);
