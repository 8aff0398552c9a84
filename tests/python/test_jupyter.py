"""The kernel that `gpulot jupyter install` adds, driven by the real jupyter-client."""

import contextlib
import json
import subprocess
import sys

import pytest
from helpers import command, eventually
from jupyter_client.manager import KernelManager


def notebooks():
    return json.loads(command("queue", "--runs", "--json"))


def claimed():
    return sum(gpu["claimed_mib"] for gpu in json.loads(command("gpus", "--json")))


def install(*request):
    command(
        "jupyter",
        "install",
        "--python",
        sys.executable,
        "--kernel-name",
        "lot",
        *request,
    )


@contextlib.contextmanager
def kernel(*request):
    install(*request)
    manager = KernelManager(kernel_name="lot", transport="ipc", ip="kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=60)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def cell(client, code):
    """Runs a cell, and returns its status and what it printed."""
    printed = []
    reply = client.execute_interactive(
        code,
        timeout=60,
        output_hook=lambda message: printed.append(message["content"].get("text")),
    )
    return reply["content"]["status"], "".join(filter(None, printed)).strip()


def test_a_kernel_runs_in_its_lot_and_gives_it_back():
    with kernel("--gpu-mem", "2G", "--time", "1h") as (_, client):
        status, text = cell(
            client, "!env -u CUDA_VISIBLE_DEVICES gpu-client count try 2500"
        )
        assert (status, text.split()) == ("ok", ["1", "refused"])
        assert [(job["name"], job["time_limit_seconds"]) for job in notebooks()] == [
            ("notebook", 3600)
        ]
    assert claimed() == 0


def test_an_interrupt_arrives_once_and_keeps_the_variables(tmp_path):
    with kernel("--gpu-mem", "2G") as (manager, client):
        client.execute(
            "import time\ncount = 0\nfor seconds in 600, 1:\n"
            "    try: open('asleep', 'w'); time.sleep(seconds)\n"
            "    except KeyboardInterrupt: count += 1"
        )
        eventually((tmp_path / "asleep").exists)
        manager.interrupt_kernel()
        assert cell(client, "print(count)") == ("ok", "1")


@pytest.mark.parametrize("now", [False, True])
def test_a_restart_gets_the_lot_that_the_old_kernel_had(now):
    with kernel("--gpus", "2") as (manager, client):
        cell(client, "x = 1")
        manager.restart_kernel(now=now)
        client.wait_for_ready(timeout=60)
        assert cell(client, "print('x' in dir())") == ("ok", "False")
        assert [job["gpus"] for job in notebooks()] == [[0, 1]]


def test_with_no_room_each_cell_says_why_until_a_restart(tmp_path):
    job = command(
        "submit", "--gpus", "2", "--", "gpu-client", "touch", "up", "hold"
    ).strip()
    eventually((tmp_path / "up").exists)
    with kernel("--gpu-mem", "2G") as (manager, client):
        for code in "open('ran', 'w')", "!touch ran":
            status, text = cell(client, code)
            assert status == "error"
            assert (
                "no room" in text and f"in use by job {job}. Restart the kernel" in text
            )
        assert not (tmp_path / "ran").exists()
        command("cancel", job)
        manager.restart_kernel()
        client.wait_for_ready(timeout=60)
        assert cell(client, "!printenv GPULOT_GPU_MEM") == ("ok", "2048")


def test_a_kernel_does_not_outlive_a_killed_jupyter():
    install("--gpu-mem", "2G")
    code = (
        "import time, jupyter_client\n"
        "jupyter_client.KernelManager(\n"
        "    kernel_name='lot', transport='ipc', ip='k', connection_file='k.json'\n"
        ").start_kernel()\n"
        "time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as jupyter:
        try:
            eventually(lambda: claimed() == 2048)
        finally:
            jupyter.kill()
    eventually(lambda: claimed() == 0)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--gpu-mem", "80G"], "the largest here"),
        (["--kernel-name", "../x"], "must be made of letters"),
        (["--python", "false"], "cannot import ipykernel"),
    ],
)
def test_a_kernel_that_could_never_start_is_not_installed(words, complaint, tmp_path):
    install = [
        "gpulot",
        "jupyter",
        "install",
        "--python",
        sys.executable,
        "--prefix",
        ".",
    ]
    refusal = subprocess.run(
        [*install, *words], check=False, capture_output=True, text=True
    )
    assert refusal.returncode and complaint in refusal.stderr
    assert not (tmp_path / "share").exists()


ON_THE_GPU = """
import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
address, value = ctypes.c_uint64(), ctypes.c_int64(21)
assert not cuda.cuInit(0)
assert not cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)
assert not cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(6000 << 20))
assert not cuda.cuMemcpyHtoD_v2(address, ctypes.byref(value), ctypes.c_size_t(8))
value.value = 0
"""


def test_an_idle_kernel_lends_its_card_to_a_batch_and_computes_on(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("GPULOT_SIM_LOAD", "0")
    with kernel("--gpu-id", "0", "--idle", "2s", "--on-idle", "park") as (_, client):
        assert cell(client, ON_THE_GPU)[0] == "ok"
        steps = ["alloc", "6000", "touch", "up", "until", "end"]
        batch = command(
            "submit", "--gpu-id", "0", "--array", "1-3", "--", "gpu-client", *steps
        )
        eventually((tmp_path / "up").exists)
        assert cell(client, "print(6 * 7)") == ("ok", "42")
        assert "until its next CUDA call" in command("show", "notebook")

        client.execute(
            "cuda.cuMemcpyDtoH_v2(ctypes.byref(value), address, ctypes.c_size_t(8))"
        )
        eventually(lambda: "waiting for room to wake" in command("show", "notebook"))
        (tmp_path / "end").touch()
        assert cell(client, "print(2 * value.value)") == ("ok", "42")
        command("wait", *batch.split())
