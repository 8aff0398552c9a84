"""A Toil job that measures its lot, and a successor that takes the result."""

import subprocess

from toil.common import Toil
from toil.job import Job

SMALL = {"cores": 1, "memory": "512M", "disk": "1M"}


def measure():
    return int(subprocess.check_output(["gpu-client", "total"]))


def describe(mib):
    return f"the lot has {mib} MiB"


def start(job):
    return job.addFollowOnFn(describe, measure(), **SMALL).rv()


if __name__ == "__main__":
    with Toil(Job.Runner.getDefaultArgumentParser().parse_args()) as toil:
        print(toil.start(Job.wrapJobFn(start, **SMALL)))
