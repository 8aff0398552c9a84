/* Pitched and managed memory, and arrays. Each is a block, and an array's handle is its address. */

#include "sim/cuda/driver.h"

#define PITCH_UNIT 512

static size_t product(size_t a, size_t b)
{
    size_t result;
    return __builtin_mul_overflow(a, b, &result) ? SIZE_MAX / 2 : result;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes)
{
    ENTER_CONTEXT();
    if (!pitch || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16))
        return CUDA_ERROR_INVALID_VALUE;
    *pitch = (width_bytes + PITCH_UNIT - 1) / PITCH_UNIT * PITCH_UNIT;
    return block_allocate(context, product(*pitch, height), true, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT();
    return flags ? block_allocate(context, bytes, false, address) : CUDA_ERROR_INVALID_VALUE;
}

static size_t channel_bytes(CUarray_format format)
{
    if (format == CU_AD_FORMAT_HALF)
        return 2;
    if (format == CU_AD_FORMAT_FLOAT)
        return 4;
    /* The integer formats are numbered 1, 2, 3 and 8, 9, 10, for one, two and four bytes. */
    unsigned rank =
        format >= CU_AD_FORMAT_SIGNED_INT8 ? format - CU_AD_FORMAT_SIGNED_INT8 : format - 1;
    return rank < 3 ? (size_t)1 << rank : 0;
}

static size_t halved(size_t extent)
{
    return extent > 1 ? extent / 2 : 1;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels)
{
    ENTER_CONTEXT();
    if (!array || !shape || levels > 32)
        return CUDA_ERROR_INVALID_VALUE;
    size_t width = shape->Width, height = shape->Height ? shape->Height : 1;
    size_t depth = shape->Depth ? shape->Depth : 1, elements = 0;
    do {
        elements += product(product(width, height), depth);
        width = halved(width), height = halved(height);
        if (!(shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)))
            depth = halved(depth);
    } while (levels-- > 1);
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        elements = 1;
    CUdeviceptr address;
    TRY(block_allocate(context,
                       product(elements, channel_bytes(shape->Format) * shape->NumChannels), true,
                       &address));
    *array = (CUmipmappedArray)block_find(address)->data;
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    CUmipmappedArray one_level;
    TRY(array ? cuMipmappedArrayCreate(&one_level, shape, 1) : CUDA_ERROR_INVALID_VALUE);
    *array = (CUarray)one_level;
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_ARRAY3D_DESCRIPTOR flat = {.Width = shape->Width,
                                    .Height = shape->Height,
                                    .Format = shape->Format,
                                    .NumChannels = shape->NumChannels};
    return cuArray3DCreate_v2(array, &flat);
}

CUresult cuArrayDestroy(CUarray array)
{
    return array ? cuMemFree_v2((uintptr_t)array) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    return cuArrayDestroy((CUarray)array);
}

REGISTER_PROC(cuMemAllocPitch, cuMemAllocPitch_v2, 3020);
REGISTER_PROC(cuMemAllocManaged, cuMemAllocManaged, 6000);
REGISTER_PROC(cuArrayCreate, cuArrayCreate_v2, 3020);
REGISTER_PROC(cuArray3DCreate, cuArray3DCreate_v2, 3020);
REGISTER_PROC(cuArrayDestroy, cuArrayDestroy, 2000);
REGISTER_PROC(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000);
REGISTER_PROC(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000);
