"""Usage: count_gpus.py inherited VALUE | count_gpus.py set VALUE...

Compares the GPUs that PyTorch counts before CUDA starts with those that CUDA then gives, for a
value of CUDA_VISIBLE_DEVICES that this process has inherited, or for each of several that it sets
from Python. Prints a line of JSON for each value. "unset" stands for no value.

The CPU build has all of PyTorch's Python code for counting, and lacks only the call of CUDA that it
falls back on, which cuda-bindings makes here."""

import json
import os
import sys
import traceback
import uuid
import warnings

import pynvml
import torch
from cuda.bindings import driver


def count_from_cuda():
    if driver.cuInit(0)[0] != driver.CUresult.CUDA_SUCCESS:
        return 0
    return driver.cuDeviceGetCount()[1]


def uuid_from_cuda(index):
    return f"GPU-{uuid.UUID(bytes=driver.cuDeviceGetUuid(index)[1].bytes)}"


def uuid_from_nvml(index):
    """Of the card that torch.cuda.utilization() and its like would read."""
    return pynvml.nvmlDeviceGetUUID(torch.cuda._get_pynvml_handler(index))


def compare(value):
    asks_cuda = torch.cuda._device_count_nvml() < 0
    before = torch.cuda.device_count()
    watched = None if asks_cuda else [uuid_from_nvml(i) for i in range(before)]
    given = [uuid_from_cuda(i) for i in range(count_from_cuda())]
    facts = {
        "value": value,
        "before": before,
        "after": torch.cuda.device_count(),
        "given": given,
        "watched": watched,
    }
    print(json.dumps(facts), flush=True)


def compare_in_child(value):
    """PyTorch takes seconds to load, so it is loaded once for all the values."""
    if os.fork():
        if os.wait()[1]:
            sys.exit(f"failed with the value {value!r}")
        return
    try:
        if value == "unset":
            del os.environ["CUDA_VISIBLE_DEVICES"]
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = value
        compare(value)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main():
    warnings.simplefilter("ignore")
    torch.cuda._is_compiled = lambda: True
    torch._C._cuda_getDeviceCount = count_from_cuda
    how, *values = sys.argv[1:]
    for value in values:
        {"inherited": compare, "set": compare_in_child}[how](value)


main()
