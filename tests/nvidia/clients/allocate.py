"""Allocates GPU memory through NVIDIA's cuda-bindings, and prints what happens as JSON."""

import argparse
import json
import os
import time
import uuid
from pathlib import Path

from cuda.bindings import driver

MIB = 1 << 20


def call(function, *arguments):
    """The function's results after its status. Ends the program if it fails."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise SystemExit(f"{function.__name__}: {status.name}")
    return results[0] if len(results) == 1 else results


def allocate_virtual(size):
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    return driver.cuMemCreate(size, properties, 0)


KINDS = {
    "plain": driver.cuMemAlloc,
    "managed": lambda size: driver.cuMemAllocManaged(size, 1),
    "async": lambda size: driver.cuMemAllocAsync(size, 0),
    "virtual": allocate_virtual,
}


def preloaded_libraries():
    """Those in LD_PRELOAD that are really in this process."""
    paths = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
    mapped = Path("/proc/self/maps").read_text()
    return sorted(Path(path).name for path in paths if path in mapped)


def size_in_bytes(text):
    return int(text[:-1]) * MIB if text.endswith("M") else int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", type=size_in_bytes, help="such as 512M")
    parser.add_argument("--kind", choices=KINDS, default="plain")
    parser.add_argument("--until", type=Path, help="keep the memory until this exists")
    options = parser.parse_args()

    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))
    results = [KINDS[options.kind](size)[0].name for size in options.sizes]
    free, total = call(driver.cuMemGetInfo)
    facts = {
        "job": os.environ.get("SLURM_JOB_NAME"),
        "count": call(driver.cuDeviceGetCount),
        "uuid": f"GPU-{uuid.UUID(bytes=call(driver.cuDeviceGetUuid, device).bytes)}",
        "results": [name.removeprefix("CUDA_") for name in results],
        "free_mib": free // MIB,
        "total_mib": total // MIB,
        "preloaded": preloaded_libraries(),
    }
    print(json.dumps(facts), flush=True)
    while options.until and not options.until.exists():
        time.sleep(0.05)


main()
