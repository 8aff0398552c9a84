#!/usr/bin/env bats
# Unmodified nvidia-ml-py, gpustat and cuda-bindings on the simulator, outside a lot and inside one.

load common

setup() {
    nvidia_sandbox
}

teardown() {
    end_everything
}

@test "nvidia-ml-py numbers the cards in PCI order" {
    machine --gpus 3x8G --shuffle
    run -0 "$PYTHON" -c '
from pynvml import *
nvmlInit()
print(*(nvmlDeviceGetIndex(nvmlDeviceGetHandleByIndex(i)) for i in range(nvmlDeviceGetCount())))'
    same "$output" "0 1 2"
}
