"""Prints, as JSON, what NVIDIA's nvidia-ml-py says of each card. Memory is in MiB."""

import json

import pynvml as nvml


def in_mib(*sizes):
    return [size >> 20 for size in sizes]


def describe(card):
    old = nvml.nvmlDeviceGetMemoryInfo(card)
    new = nvml.nvmlDeviceGetMemoryInfo(card, nvml.nvmlMemory_v2)
    by_bus_id = nvml.nvmlDeviceGetHandleByPciBusId(
        nvml.nvmlDeviceGetPciInfo(card).busId
    )
    return {
        "index": nvml.nvmlDeviceGetIndex(card),
        "name": nvml.nvmlDeviceGetName(card),
        "uuid": nvml.nvmlDeviceGetUUID(by_bus_id),
        "memory": in_mib(old.total, old.used, old.free),
        "memory_v2": in_mib(new.total, new.used, new.free, new.reserved),
        "processes": [
            [one.pid, nvml.nvmlSystemGetProcessName(one.pid), one.usedGpuMemory >> 20]
            for one in nvml.nvmlDeviceGetComputeRunningProcesses(card)
        ],
    }


nvml.nvmlInit()
cards = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
print(json.dumps([describe(card) for card in cards]))
nvml.nvmlShutdown()
