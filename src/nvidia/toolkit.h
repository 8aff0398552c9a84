/* The names by which NVIDIA's container toolkit is asked for GPUs. It reads CONTAINER_GPUS_VARIABLE
 * from the container's environment, which an image may set, and which Docker sets for --gpus. */
#pragma once

#include "nvidia/names.h"

/* How the name of a GPU starts in the Container Device Interface (CDI). An index, a UUID or "all"
 * follows. */
#define CDI_GPU_PREFIX "nvidia.com/gpu="
/* The `driver` of a device request in Docker's API and in a Compose file. */
#define DEVICE_REQUEST_DRIVER "nvidia"
/* The value of the variable with which the toolkit leaves a container alone. */
#define NO_TOOLKIT_GPUS "void"
