/* The one function that gpulot needs from NVIDIA's cudaGL.h. */
#pragma once

#include "nvidia/cuda.h"

CUresult cuGLCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
