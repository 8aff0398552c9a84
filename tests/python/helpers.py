"""What the tests share. Jobs import this too."""

import ctypes
import os
import subprocess
import time
from pathlib import Path


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


def hold(name):
    """Makes NAME.ready, and returns when there is a NAME.end."""
    Path(f"{name}.ready").touch()
    eventually(Path(f"{name}.end").exists)
    return name


def await_start(name):
    eventually(Path(f"{name}.ready").exists)


def lot_mib(*_):
    return int(os.environ["GPULOT_GPU_MEM"])


def allocate(mib):
    """Takes GPU memory in this process, as a framework would."""
    cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(handle), 0, 0) == 0
    if cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(mib << 20)):
        raise RuntimeError("CUDA out of memory")
    return mib


def command(*words):
    """The output of a gpulot command."""
    return subprocess.check_output(["gpulot", *map(str, words)], text=True)
