/* Plain, pitched and managed memory. */
#include "cap/allocation.h"
#include "cap/pools.h"

#define USUAL_PITCH_UNIT 512

static struct allocation of_address(int64_t bytes)
{
    return (struct allocation){{.kind = RECORD_ADDRESS, .bytes = as_allocated(bytes)}};
}

static CUresult end(struct allocation *allocation, CUresult result, const CUdeviceptr *address)
{
    return allocation_end(allocation, result, result == CUDA_SUCCESS ? *address : 0);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    HOOK(cuMemAlloc_v2);
    struct allocation allocation = of_address(bounded_product(bytes, 1));
    if (!allocation_begin(&call, &allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return end(&allocation, next(address, bytes), address);
}

/* Managed memory counts in full, since all of it can move to the card at any time. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    HOOK(cuMemAllocManaged);
    struct allocation allocation = of_address(bounded_product(bytes, 1));
    allocation.record.managed = true;
    if (!allocation_begin(&call, &allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return end(&allocation, next(address, bytes, flags), address);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes)
{
    HOOK(cuMemAllocPitch_v2);
    int64_t likely_pitch = round_up(bounded_product(width_bytes, 1), USUAL_PITCH_UNIT);
    struct allocation allocation = of_address(bounded_product((uint64_t)likely_pitch, height));
    if (!allocation_begin(&call, &allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = next(address, pitch, width_bytes, height, element_bytes);
    if (result == CUDA_SUCCESS)
        allocation.record.bytes = as_allocated(bounded_product(*pitch, height));
    return end(&allocation, result, address);
}

static CUresult end_free(const struct allocation *allocation, CUresult result)
{
    release_end(allocation, result);
    if (allocation->counted && allocation->record.managed)
        pools_refresh_managed();
    return result;
}

/* Any of the three frees memory of any origin. What came from a pool has no record, unless it is
 * managed. */
#define FREE(...)                                                                 \
    struct allocation allocation = release_begin(&call, RECORD_ADDRESS, address); \
    return end_free(&allocation, next(__VA_ARGS__))

CUresult cuMemFree_v2(CUdeviceptr address)
{
    HOOK(cuMemFree_v2);
    FREE(address);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    HOOK(cuMemFreeAsync);
    FREE(address, stream);
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    HOOK(cuMemFreeAsync_ptsz);
    FREE(address, stream);
}
