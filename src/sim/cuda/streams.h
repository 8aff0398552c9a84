/* Streams. Work in a stream is done at once. */
#pragma once

#include "sim/cuda/driver.h"

struct CUstream_st {
    CUdevice device;
    CUgraph capture; /* NULL unless it is being captured */
};

bool stream_is_default(CUstream handle);
/* A copy of the stream, or of the current context's own for one of the default handles. */
CUresult stream_resolve(CUstream handle, struct CUstream_st *stream);
