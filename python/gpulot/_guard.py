"""The process that cleans up after an Executor, however its interpreter ends.

`python _guard.py PROGRAM SEQ DIRECTORY` passes the events after SEQ to its standard output. It
reads lines of job ids until an empty line, which means that they have all finished, or until the
input ends, which means that the interpreter has died and they must be cancelled. Then it removes
DIRECTORY.
"""

import json
import os
import shutil
import signal
import subprocess
import sys

IDS_PER_COMMAND = 20_000


def cancel(program: str, jobs: set[int]) -> None:
    """Names only the unfinished jobs, since one that gpulot has forgotten would be an error."""
    queue = [program, "queue", "--json", "--mine"]
    listing = subprocess.run(queue, stdout=subprocess.PIPE, check=False).stdout
    ids = [str(job["id"]) for job in json.loads(listing or "[]") if job["id"] in jobs]
    while ids:  # from the back, so that none starts in the room that another leaves
        subprocess.run([program, "cancel", *ids[-IDS_PER_COMMAND:]], check=False)
        del ids[-IDS_PER_COMMAND:]


def main(program: str, seq: str, directory: str) -> None:
    # Inside a job, these reach every process, and this one has to outlast the interpreter.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    follow = [program, "events", "--follow", "--mine", "--since", seq]
    events = subprocess.Popen(follow, stdin=subprocess.DEVNULL)
    # The interpreter must see the end of the output if that command ends.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    jobs: set[int] = set()
    for line in sys.stdin:
        if not line.strip():
            jobs.clear()
            break
        jobs.update(map(int, line.split()))
    events.kill()
    events.wait()
    if jobs:
        cancel(program, jobs)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
