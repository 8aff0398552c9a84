"""Usage: notebook.py torch|cupy|jax NAME

Behaves as a notebook does. It puts data on the GPU, makes NAME.ready and falls idle. It answers
NAME.ping with NAME.pong without using CUDA. After NAME.go it computes with the data, and fails
unless that is intact. SIGUSR1 prints where its threads are.
"""

import faulthandler
import importlib
import signal
import sys
import time
from pathlib import Path

COUNT = 1 << 24
MODULUS = 7


def make_data(framework):
    if framework == "jax":
        import jax

        return jax.device_put(jax.numpy.arange(COUNT), jax.devices("gpu")[0]) % MODULUS
    where = {"device": "cuda"} if framework == "torch" else {}
    return importlib.import_module(framework).arange(COUNT, **where) % MODULUS


def wait_for(path):
    while not path.exists():
        time.sleep(0.05)


def main(framework, name):
    faulthandler.register(signal.SIGUSR1)
    data = make_data(framework)
    before = int((data + 1).sum())
    Path(f"{name}.ready").touch()
    wait_for(Path(f"{name}.ping"))
    Path(f"{name}.pong").touch()
    wait_for(Path(f"{name}.go"))
    after = int((data + 1).sum())
    if not COUNT < before == after:
        sys.exit(f"its data changed: the sum was {before}, and is {after}")


if __name__ == "__main__":
    main(*sys.argv[1:])
