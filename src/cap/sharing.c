/* The calls that share GPU memory between processes (CUDA IPC). They take no memory, but the driver
 * cannot checkpoint a process that has made one, so the keeper must know of them. */
#include "cap/driver.h"
#include "cap/lots.h"

static CUresult note_sharing(CUresult result)
{
    if (result != CUDA_SUCCESS)
        return result;
    const struct lots *lots = lots_open();
    for (int i = 0; i < lots->count; i++)
        lots->items[i].count.file->has_shared = 1;
    return result;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    HOOK(cuIpcGetMemHandle);
    return note_sharing(next(handle, address));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    HOOK(cuIpcOpenMemHandle);
    return note_sharing(next(address, handle, flags));
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    HOOK(cuIpcOpenMemHandle_v2);
    return note_sharing(next(address, handle, flags));
}

CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    HOOK(cuMemExportToShareableHandle);
    return note_sharing(next(shareable, handle, type, flags));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shareable,
                                        CUmemAllocationHandleType type)
{
    HOOK(cuMemImportFromShareableHandle);
    return note_sharing(next(handle, shareable, type));
}

CUresult cuMemPoolExportToShareableHandle(void *shareable, CUmemoryPool pool,
                                          CUmemAllocationHandleType type, unsigned long long flags)
{
    HOOK(cuMemPoolExportToShareableHandle);
    return note_sharing(next(shareable, pool, type, flags));
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool, void *shareable,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags)
{
    HOOK(cuMemPoolImportFromShareableHandle);
    return note_sharing(next(pool, shareable, type, flags));
}
