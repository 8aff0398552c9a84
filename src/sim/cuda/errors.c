/* The names and texts of errors. */

#include "sim/cuda/driver.h"

#define ERROR(code, text) \
    {                     \
        code, #code, text \
    }

static const struct {
    CUresult code;
    const char *name;
    const char *text;
} errors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is unavailable"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(CUDA_ERROR_UNSUPPORTED_LIMIT, "the limit is not supported"),
    ERROR(CUDA_ERROR_OPERATING_SYSTEM, "a call to the operating system failed"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR(CUDA_ERROR_ILLEGAL_STATE, "not allowed in the present state"),
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(CUDA_ERROR_NOT_READY, "device not ready"),
    ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR(CUDA_ERROR_LAUNCH_FAILED, "a kernel failed"),
    ERROR(CUDA_ERROR_NOT_PERMITTED, "operation not permitted"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    ERROR(CUDA_ERROR_MPS_CONNECTION_FAILED, "the MPS server cannot be reached"),
    ERROR(CUDA_ERROR_MPS_RPC_FAILURE, "the MPS server has gone"),
    ERROR(CUDA_ERROR_MPS_SERVER_NOT_READY, "the MPS server takes no clients now"),
    ERROR(CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, "the MPS server has too many clients"),
    ERROR(CUDA_ERROR_MPS_CLIENT_TERMINATED, "the MPS server has ended this client"),
    ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static CUresult describe(CUresult error, bool by_name, const char **words)
{
    if (!words)
        return CUDA_ERROR_INVALID_VALUE;
    *words = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++)
        if (errors[i].code == error)
            *words = by_name ? errors[i].name : errors[i].text;
    return *words ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    return describe(error, true, name);
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return describe(error, false, text);
}

REGISTER_PROC(cuGetErrorName, cuGetErrorName, 6000);
REGISTER_PROC(cuGetErrorString, cuGetErrorString, 6000);
