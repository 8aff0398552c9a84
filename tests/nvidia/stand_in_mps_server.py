"""Plays nvidia-cuda-mps-server for the real control daemon of driver 535, which starts it.

It knows only how a server says that it is ready, and serves no client. Files in the directory
STAND_IN_DIRECTORY steer it: it waits for `ready`, and logs a fault once there is `fault`.
"""

import os
import select
import socket
import struct
import time
from pathlib import Path

I_AM_A_SERVER = 1
DESCRIPTION_BYTES = 516  # the daemon waits for so many next, and takes zeros

directory = Path(os.environ["STAND_IN_DIRECTORY"])
nodes = Path(os.environ["GPULOT_DEVICE_DIR"]).glob("nvidia[0-9]*")


def leads_to_card(node: Path) -> bool:
    try:
        return bool(node.read_bytes())
    except PermissionError:
        return False


(directory / "server.cards").write_text(f"{sum(map(leads_to_card, nodes))}\n")
(directory / "server.pid").write_text(f"{os.getpid()}\n")
while not (directory / "ready").exists():
    time.sleep(0.01)

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
    control.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    control.connect(os.environ["CUDA_MPS_PIPE_DIRECTORY"] + "/control")
    control.recv(64)
    control.send(b"OUTBCRED\0")
    control.send(struct.pack("i", I_AM_A_SERVER))
    control.send(bytes(DESCRIPTION_BYTES))
    while True:
        if select.select([control], [], [], 0.01)[0] and not control.recv(4096):
            break
        if (directory / "fault").exists():
            (directory / "fault").unlink()
            print("Server is handling a fatal GPU error.", flush=True)
