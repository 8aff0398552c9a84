"""What the users of a round do: submit, run, update, cancel, suspend, resume, list, wait and read
events."""

import json
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from world import USABLE_MIB, World

BACKLOG = 40
ANSWER_SECONDS = 90
FOREVER_MS = 10**9
# What a job leaves of its lot for its context.
SPARE_MIB = 700
GROWTH_MIB = 1000
IDLE_MS = 2200  # long enough to be parked, if another job waits
LONG_SECONDS = 10**7  # a time limit that no job reaches


@dataclass
class Order:
    """One `submit` or `run`, and what came of the command."""

    tag: str
    verb: str
    tasks: int
    gpus: int
    lot_mib: int  # 0 for whole cards
    needs_mib: int
    auto: bool  # gpulot sizes its lot, and may run it again
    retries: int
    endless: bool
    stray: str = "none"  # the process that it leaves behind: see witness.c
    seconds: int = 0  # its time limit
    status: int | None = None
    ids: list[int] = field(default_factory=list)
    complaint: str = ""
    idles: bool = False  # it ends by leaving its GPU alone, and may be parked


@dataclass
class Update:
    """One `update` of one job, and what came of the command."""

    task: tuple[str, int]
    more_seconds: int
    grows: bool  # to GROWTH_MIB more than its order had
    is_refused: bool = False
    made_ns: int | None = None  # when the command reported success


class Workload:
    def __init__(self, world: World, chance: random.Random) -> None:
        self.world = world
        self.chance = chance
        self.orders: list[Order] = []
        self.updates: list[Update] = []
        self.cancelled: set[int] = set()
        self.cancelled_ns: dict[int, int] = {}  # when `cancel` reported success
        self.said_cancelled: set[int] = set()
        self.busy: set[str] = set()
        self.unfinished: list[dict] = []
        self.events: list[dict] = []
        self.backlog = 0
        self.next_look = 0.0
        self.runs_leave_strays = False
        self.idle_share = 0.0
        self.journal = world.evidence / "journal"
        self.journal.touch()
        self.reader = self.journal.open("rb")
        self.begun = 0

    def command(
        self, seat: str, words: list[str], then: Callable = lambda *_: None
    ) -> None:
        def finished(code: int, output: str, complaint: str) -> None:
            self.busy.remove(seat)
            then(code, output, complaint)

        self.busy.add(seat)
        self.world.gpulot(words, seat, finished)

    def place_order(self, seat: str, verb: str) -> None:
        pick, queued = self.chance.choice, verb == "submit"
        gpus, lot_mib = pick([(0, 0), (1, 0), (2, 2048), (1, 3900)] + [(1, 1900)] * 8)
        idles = self.chance.random() < self.idle_share
        if idles:
            gpus, lot_mib = pick([(1, 0), (1, 0), (1, 5000)])
        order = Order(
            tag=f"t{len(self.orders)}",
            verb=verb,
            tasks=pick([1, 1, 2, 5, 12]) if queued and not idles else 1,
            gpus=gpus,
            lot_mib=lot_mib,
            needs_mib=((lot_mib or USABLE_MIB) - SPARE_MIB) * bool(gpus),
            auto=queued and bool(lot_mib) and not idles and self.chance.random() < 0.15,
            retries=pick([0, 0, 0, 1]) if queued else 0,
            endless=queued and self.chance.random() < 0.02,
            idles=idles,
        )
        self.orders.append(order)
        words = [verb, "--name", order.tag, "--gpus", str(gpus)]
        words += ["--gpu-mem", "auto" if order.auto else str(lot_mib)] * bool(lot_mib)
        words += pick([[]] * 8 + [["--preemptible"], ["--priority", "1"]]) * queued
        words += ["--idle", "1s", "--on-idle", "park"] * idles
        words += ["--array", f"1-{order.tasks}"] * (order.tasks > 1)
        words += ["--retries", "1"] * order.retries
        order.seconds = 1 if order.endless else pick([0, LONG_SECONDS])
        words += ["--time", f"{order.seconds}s"] * bool(order.seconds)
        strays = ["child", "daemon", "stranger"] * (queued or self.runs_leave_strays)
        order.stray = pick(["none"] * 12 + strays)
        job = [
            *["env", "GPULOT_SIM_LOAD=0"] * idles,
            self.world.build / "tests/bin/witness",
            self.journal,
            order.tag,
            order.needs_mib,
            FOREVER_MS if order.endless else pick([0, 0, 50, 100, 300, 900]),
            pick([0] * 7 + [1]),
            order.stray,
            IDLE_MS * idles,
        ]

        def answered(code: int, output: str, complaint: str) -> None:
            order.status, order.complaint = code, complaint
            order.ids = [int(line) for line in output.split()]
            self.backlog += len(order.ids)

        self.command(seat, [*words, "--", *map(str, job)], answered)

    def cancel(self, job: int) -> None:
        def answered(code: int, _output: str, complaint: str) -> None:
            if f"cancelled job {job}\n" in complaint:
                self.said_cancelled.add(job)
            if code == 0:
                now_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
                self.cancelled_ns.setdefault(job, now_ns)

        self.cancelled.add(job)
        self.command("cancel", ["cancel", str(job)], answered)

    def update(self, job: int, task: tuple[str, int]) -> None:
        order = self.orders[int(task[0][1:])]
        if order.verb != "submit":
            return
        grows = bool(order.lot_mib) and not order.auto and self.chance.random() < 0.7
        update = Update(task, int(bool(order.seconds)), grows)
        self.updates.append(update)
        words = ["--gpu-mem", str(order.lot_mib + GROWTH_MIB)] * grows
        words += ["--time", "+1s"] * update.more_seconds

        def answered(code: int, _output: str, complaint: str) -> None:
            refusals = ("nothing was changed", "nothing to update", "could not change")
            update.is_refused = any(text in complaint for text in refusals)
            if code == 0:
                update.made_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)

        self.command("update", ["update", *(words or ["--first"]), str(job)], answered)

    def read_journal(self) -> None:
        """Jobs are short, so only one that has just begun is still running for its update."""
        text = self.reader.read().decode()
        self.begun += text.count(" begin ")
        latest = re.findall(r"(t\d+) (\d+) \d+ \d+ begin (\d+)\n", text)[-1:]
        for tag, index, job in latest:
            if "update" not in self.busy:
                self.update(int(job), (tag, int(index)))

    def take_listing(self, code: int, output: str, _: str) -> None:
        if code == 0:
            self.unfinished = json.loads(output)
            self.backlog = len(self.unfinished)

    def take_events(self, _code: int, output: str, _complaint: str) -> None:
        """A reader that was killed may have printed some, and part of one more."""
        self.events += [json.loads(line) for line in output.split("\n")[:-1]]

    def go_on(self) -> None:
        self.read_journal()
        most_waiting = BACKLOG * (1 - self.idle_share)  # idle jobs take long to drain
        for seat in ("submit-1", "submit-2"):
            if seat not in self.busy and self.backlog < most_waiting:
                self.place_order(seat, "submit")
        if time.monotonic() < self.next_look:
            return
        self.next_look = time.monotonic() + 0.15
        if "queue" not in self.busy:
            self.command("queue", ["queue", "--json"], self.take_listing)
        if "events" not in self.busy:
            since = self.events[-1]["seq"] if self.events else 0
            self.command("events", ["events", "--since", str(since)], self.take_events)
        if "wait" not in self.busy:
            self.command("wait", ["wait"])
        if "run" not in self.busy:
            self.place_order("run", "run")
        if "cancel" not in self.busy and self.unfinished:
            self.cancel(self.chance.choice(self.unfinished)["id"])
        if "update" not in self.busy and self.unfinished and self.chance.random() < 0.3:
            job = self.chance.choice(self.unfinished)
            self.update(job["id"], (job["name"], job["array_index"] or 0))
        for verb, state in [("suspend", "running"), ("resume", "suspended")]:
            jobs = [job for job in self.unfinished if job["state"] == state]
            if jobs and verb not in self.busy:
                self.command(verb, [verb, str(self.chance.choice(jobs)["id"])])

    def answer_to(self, words: list[str]) -> tuple[int, str, str]:
        """The exit code, output and complaints of a command that has to return."""
        answer = []
        self.command("ask", words, lambda *result: answer.extend(result))
        if not self.world.until(lambda: answer, ANSWER_SECONDS):
            raise TimeoutError(f"gpulot {' '.join(words)}: no answer")
        return tuple(answer)

    def ask(self, words: list[str]) -> str:
        """The output of a command that has to succeed."""
        answer = self.answer_to(words)
        if answer[0]:
            raise TimeoutError(f"gpulot {' '.join(words)}: {answer}")
        return answer[1]

    def journal_lines(self) -> list[str]:
        return self.journal.read_text().splitlines()
