"""The process that cleans up after an Executor, however its interpreter ends.

`python _guard.py PROGRAM SEQ DIRECTORY` passes the events after SEQ to its standard output. It
reads lines of job ids until an empty line, which means that they have all finished, or until the
input ends, which means that the interpreter has died and they must be cancelled. Then it removes
DIRECTORY.
"""

import os
import shutil
import signal
import subprocess
import sys


def main(program: str, seq: str, directory: str) -> None:
    # Inside a job, these reach every process, and this one has to outlast the interpreter.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    follow = [program, "events", "--follow", "--mine", "--since", seq]
    events = subprocess.Popen(follow, stdin=subprocess.DEVNULL)
    # The interpreter must see the end of the output if that command ends.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    jobs: list[str] = []
    for line in sys.stdin:
        if not line.strip():
            jobs.clear()
            break
        jobs += line.split()
    events.kill()
    events.wait()
    per_command = 10_000
    for first in range(0, len(jobs), per_command):
        cancel = [program, "cancel", *jobs[first : first + per_command]]
        subprocess.run(cancel, stderr=subprocess.DEVNULL, check=False)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
