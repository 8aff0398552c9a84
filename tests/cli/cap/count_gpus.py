"""Usage: count_gpus.py [--show] VALUE...

Gives CUDA_VISIBLE_DEVICES each value ("unset" for none), once from inside a process and once
for it to inherit. That process finds its GPUs from the variable and NVML, as frameworks do before
CUDA starts. Fails unless CUDA then gives it the same ones. --show prints NVML's count instead."""

import ctypes
import os
import sys
import uuid

NAME = "CUDA_VISIBLE_DEVICES"


def nvml_uuids():
    nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)):
        return None
    uuids = []
    for index in range(count.value):
        card, text = ctypes.c_void_p(), ctypes.create_string_buffer(96)
        assert nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(card)) == 0
        assert nvml.nvmlDeviceGetUUID(card, text, len(text)) == 0
        uuids.append(text.value.decode())
    return uuids


def expected_uuids():
    """None if NVML cannot say, in which case a framework asks CUDA."""
    uuids = nvml_uuids()
    if uuids is None or NAME not in os.environ:
        return uuids
    found = []
    for entry in os.environ[NAME].replace(" ", "").split(","):
        if entry in uuids:
            found.append(entry)
        elif entry.isdigit() and int(entry) < len(uuids):
            found.append(uuids[int(entry)])
        else:
            break
    return found


def cuda_uuids():
    cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        return []
    uuids = []
    for device in range(count.value):
        raw = ctypes.create_string_buffer(16)
        assert cuda.cuDeviceGetUuid(raw, device) == 0
        uuids.append(f"GPU-{uuid.UUID(bytes=raw.raw)}")
    return uuids


def set_value(value):
    os.environ.pop(NAME, None)
    if value != "unset":
        os.environ[NAME] = value


def compare(what, must_count):
    expected, given = expected_uuids(), cuda_uuids()
    if expected != given and (must_count or expected is not None):
        sys.exit(f"{what}: the program expects {expected}, and CUDA gives {given}")
    sys.exit(0)


def main():
    if sys.argv[1] == "--inherited":
        compare(f"inheriting {sys.argv[2]!r}", must_count=True)
    if sys.argv[1] == "--show":
        set_value(sys.argv[2])
        print("NVML has", len(nvml_uuids()))
        return
    for value in sys.argv[1:]:
        for inherits in (False, True):
            if os.fork() == 0:
                set_value(value)
                if inherits:
                    command = [sys.executable, "-S", __file__, "--inherited", value]
                    os.execv(sys.executable, command)
                compare(f"setting {value!r}", must_count=False)
            if os.wait()[1]:
                sys.exit(1)


main()
