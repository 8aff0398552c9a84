"""Whole programs: where their functions come from, and each way in which they can end."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import gpulot
import pytest
from helpers import await_start, command, eventually

PRELUDE = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import gpulot
from helpers import hold
"""
WITH_BLOCK = """
    with gpulot.Executor(gpus=2) as pool:
        futures = pool.submit_each(hold, "ab")
        print(flush=True)
"""
NO_SHUTDOWN = """
    futures = gpulot.Executor(gpus=2).submit_each(hold, "ab")
    print(flush=True)
"""
WAITS_FOR_RESULT = NO_SHUTDOWN + "    futures[0].result()\n"


def write_program(text):
    path = Path("a project/main.py")
    path.parent.mkdir(exist_ok=True)
    path.write_text(PRELUDE + dedent(text))
    return [sys.executable, path]


def output_of(text):
    return subprocess.check_output(write_program(text), text=True, timeout=60)


def start(text):
    """Returns once the first of the program's calls is running."""
    program = subprocess.Popen(
        write_program(text),
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    program.stdout.readline()
    await_start("a")
    return program


def last_states(count):
    return [job.state for job in gpulot.jobs(finished=True)[-count:]]


def has_cleaned_up():
    return not os.listdir(tempfile.gettempdir())


def test_functions_and_classes_from_main_and_from_beside_it():
    Path("a project").mkdir()
    Path("a project/model.py").write_text("def double(x): return 2 * x\n")
    text = """
        import dataclasses, model
        print("once")
        OFFSET = 1
        @dataclasses.dataclass
        class Score:
            value: int
        class Diverged(Exception):
            pass
        def train(x):
            if x < 0:
                raise Diverged
            return Score(model.double(x) + OFFSET)
        with gpulot.Executor(gpu_mem="1G", chdir="/") as pool:
            print(pool.submit(model.double, 4).result())
            print(list(pool.map(train, [1, 2])) == [Score(3), Score(5)])
            print(type(pool.submit(train, -1).exception()) is Diverged)
    """
    assert output_of(text).split() == ["once", "8", "True", "True"]


def test_a_plain_function_does_not_pay_for_importing_cloudpickle():
    text = """
        def loaded(name="cloudpickle"):
            return name in sys.modules
        print(gpulot.Executor().submit(loaded).result())
    """
    assert output_of(text) == "False\n"


def test_a_program_that_exits_first_waits_for_its_calls():
    program = start(NO_SHUTDOWN)
    Path("a.end").touch()
    await_start("b")
    assert program.poll() is None
    Path("b.end").touch()
    assert program.wait(60) == 0
    assert last_states(2) == ["done", "done"]


@pytest.mark.parametrize("text", [WITH_BLOCK, NO_SHUTDOWN, WAITS_FOR_RESULT])
def test_ctrl_c_cancels_the_jobs_before_the_program_exits(text):
    program = start(text)
    os.killpg(program.pid, signal.SIGINT)
    program.wait(60)
    assert last_states(2) == ["cancelled", "cancelled"]
    assert has_cleaned_up()


def test_a_killed_program_leaves_no_job_and_no_file():
    forks = NO_SHUTDOWN.replace(
        "    print",
        "    import os\n    os.fork() or os._exit(not hold('child'))\n    print",
    )
    program = start(forks)
    program.kill()
    program.wait()
    eventually(has_cleaned_up)
    Path("child.end").touch()
    assert last_states(2) == ["cancelled", "cancelled"]
    job = gpulot.jobs(finished=True)[-1]
    command("retry", job.id)
    assert not gpulot.wait(job.id)[0].succeeded
    assert "make the call again from Python" in command("logs", job.id)


def test_a_killed_program_leaves_no_job_after_an_earlier_one_was_forgotten():
    text = """
        pool = gpulot.Executor()
        pool.submit(abs, 1).result()
        pool.submit(hold, "a")
        print(flush=True)
    """
    program = start(text)
    forgotten = gpulot.jobs(finished=True)[-2].id
    directory = json.loads(command("daemon", "status", "--json"))["directory"]
    command("daemon", "stop")
    with closing(sqlite3.connect(f"{directory}/queue.db")) as store, store:
        store.execute("UPDATE jobs SET ended_ms = 1 WHERE id = ?", [forgotten])
    eventually(lambda: forgotten not in [job.id for job in gpulot.jobs(finished=True)])
    program.kill()
    program.wait()
    eventually(has_cleaned_up)
    assert last_states(1) == ["cancelled"]


def test_a_cancelled_job_takes_its_executors_jobs_with_it():
    [outer] = gpulot.submit(write_program(WITH_BLOCK), gpus=0)
    await_start("a")
    gpulot.cancel(outer)
    assert last_states(3) == ["cancelled"] * 3
    assert has_cleaned_up()


def test_a_forked_child_exits_without_the_parents_calls():
    text = """
        import os, pathlib
        with gpulot.Executor() as pool:
            future = pool.submit(hold, "a")
            if not os.fork():
                sys.exit()
            os.wait()
            pathlib.Path("a.end").touch()
            print(future.result())
    """
    assert output_of(text) == "a\n"


def test_without_cloudpickle_only_the_executor_is_refused():
    text = """
        print(gpulot.wait(gpulot.submit(["true"]))[0].state)
        gpulot.Executor()
    """
    python, program = write_program(text)
    result = subprocess.run(
        [python, "-S", program], capture_output=True, text=True, check=False
    )
    assert result.stdout == "done\n"
    assert "gpulot.Executor needs cloudpickle" in result.stderr
