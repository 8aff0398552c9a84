"""What the checks run with a framework.

workload.py torch|cupy|jax|numba   take memory until the framework reports that there is none
workload.py train                  train a small network until the file `stop` exists
workload.py analyse                one job of the main job: it checks its lot, and trains
workload.py count [LIST]           set CUDA_VISIBLE_DEVICES; count GPUs before and after using one
workload.py busy                   make the file `busy`, and keep a kernel under way for good
"""

import os
import sys
import time
from pathlib import Path

PIECE_BYTES = 32 << 20
LEAST_STEPS = 300


# Each returns a function that takes one piece, and a test for the framework's usual error.


def with_torch():
    import torch

    def take():
        return torch.ones(PIECE_BYTES, dtype=torch.uint8, device="cuda")

    return take, lambda error: isinstance(error, torch.cuda.OutOfMemoryError)


def with_cupy():
    import cupy

    def take():
        return cupy.zeros(PIECE_BYTES, dtype=cupy.uint8)

    return take, lambda error: isinstance(error, cupy.cuda.memory.OutOfMemoryError)


def with_jax():
    import jax

    gpu = jax.devices("gpu")[0]

    def take():
        with jax.default_device(gpu):
            return jax.numpy.ones(PIECE_BYTES, dtype="uint8").block_until_ready()

    return take, lambda error: "RESOURCE_EXHAUSTED" in str(error)


def with_numba():
    from numba import cuda

    def take():
        return cuda.device_array(PIECE_BYTES, dtype="uint8")

    return take, lambda error: "CUDA_ERROR_OUT_OF_MEMORY" in str(error)


def fill(take, is_usual):
    pieces = []
    try:
        while len(pieces) * PIECE_BYTES <= int(os.environ["GPULOT_GPU_MEM"]) << 20:
            pieces.append(take())
    except Exception as error:
        if not is_usual(error):
            raise
    else:
        sys.exit("took more than the lot")
    Path("full").write_text(f"{os.getpid()}\n")
    wait_for("measured")


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.05)


def train(may_stop=lambda: Path("stop").exists()):
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)]
    network = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.001)

    def step():
        inputs = torch.randn(512, 64, device="cuda")
        loss = torch.nn.functional.mse_loss(
            network(inputs), inputs.sum(1, keepdim=True)
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    first = step()
    Path("training").write_text(f"{first}\n")
    for _ in range(LEAST_STEPS):
        step()
    while not may_stop():
        step()
        time.sleep(0.005)
    if not step() < first / 2:
        sys.exit("the loss did not fall")


def analyse():
    import torch

    lot_bytes = int(os.environ["GPULOT_GPU_MEM"]) << 20
    seen = torch.cuda.device_count(), torch.cuda.mem_get_info()[1]
    if seen != (1, lot_bytes):
        sys.exit(f"it sees {seen[0]} GPUs, with {seen[1] >> 20} MiB")
    try:
        torch.empty(lot_bytes, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        data = torch.ones(lot_bytes // 4, dtype=torch.uint8, device="cuda")
    else:
        sys.exit("took more than the lot")
    train(Path("go").exists)
    if data[-1].item() != 1:
        sys.exit("its data changed")


def count(visible=None):
    if visible:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible
    import torch

    before = torch.cuda.device_count()
    torch.ones(1, device="cuda").item()
    print(before, torch.cuda.device_count())


def busy():
    import torch

    matrix = torch.randn(4096, 4096, device="cuda")
    (matrix @ matrix).sum().item()
    Path("busy").touch()
    while True:
        matrix @ matrix


ACTIONS = {"train": train, "analyse": analyse, "count": count, "busy": busy}
FRAMEWORKS = {
    "torch": with_torch,
    "cupy": with_cupy,
    "jax": with_jax,
    "numba": with_numba,
}

if __name__ == "__main__":
    if sys.argv[1] in ACTIONS:
        ACTIONS[sys.argv[1]](*sys.argv[2:])
    else:
        fill(*FRAMEWORKS[sys.argv[1]]())
