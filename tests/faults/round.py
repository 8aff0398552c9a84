"""One round, in its own namespaces: faults fall on a busy queue, then stop, and what is left is
judged. It takes a Plan as JSON in its argument, and prints its result as JSON."""

import json
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from board import PROTECTIONS
from checker import Evidence, check
from faults import FAULTS, PARKING_FAULTS, USUAL_FAULTS, Course, Fault
from history import FINISHED
from workload import Workload
from world import World

BYSTANDERS = 5
# Faults wait for jobs to start, or else nothing would be there to harm.
FAULTS_A_JOB = 1.5
LONGEST_LULL_SECONDS = 1.5
# A sampler whose file was removed cannot be dismissed, and leaves when nobody has asked for 15 s.
SAMPLER_SECONDS = 20


@dataclass
class Plan:
    build: str
    top: str
    seed: int
    faults: int
    spare_jobs: bool = False
    parking: bool = (
        False  # most jobs are idle, and the faults are those that concern parking
    )
    only: list[str] | None = None
    without: str = ""
    patience: float = 90  # seconds in which nothing moves, before that counts as a hang
    keep: str | None = None  # where the files of a round with violations go


def make_menu(plan: Plan) -> list[Fault]:
    faults = PARKING_FAULTS if plan.parking else USUAL_FAULTS
    if plan.only:
        faults = [fault for fault in FAULTS if fault.name in plan.only]
    return [fault for fault in faults if not (plan.spare_jobs and fault.costs_jobs)]


def deal(menu: list[Fault], chance: random.Random) -> Iterator[Fault]:
    """Each fault comes up once before any comes up again."""
    yield from chance.sample(menu, len(menu))
    while True:
        yield from chance.choices(menu, [fault.weight for fault in menu])


def inflict(plan: Plan, world: World, workload: Workload) -> Counter:
    chance = random.Random(plan.seed)
    menu = make_menu(plan)
    deck = deal(menu, chance)
    hits: Counter = Counter()
    under_way: dict[str, Course] = {}
    dealt, dealt_at = 0, time.monotonic()
    begun, begun_at = 0, time.monotonic()
    workload.idle_share = 0.8 if plan.parking else 0.02
    # If jobs stop starting, what follows finds out why.
    longest_halt = max(plan.patience, 10)
    # A kill at one step of parking keeps its job from the later ones, which may thus take long.
    awaited = {fault.name for fault in menu if plan.parking}
    give_up_at = time.monotonic() + 3 * plan.patience
    while time.monotonic() - begun_at < longest_halt:
        awaited -= set(+hits)
        if hits.total() >= plan.faults and (
            not awaited or time.monotonic() > give_up_at
        ):
            break
        if workload.begun > begun:
            begun, begun_at = workload.begun, time.monotonic()
        world.reap()
        workload.go_on()
        # Nothing finds the survivors of a `run` whose keeper and record are both gone.
        late = hits.total() > plan.faults * 0.75
        workload.runs_leave_strays = late and "remove the directory" not in under_way
        lull = time.monotonic() - dealt_at > LONGEST_LULL_SECONDS
        if dealt < workload.begun * FAULTS_A_JOB or lull:
            fault = next(deck)
            is_spare = hits.total() >= plan.faults and fault.name not in awaited
            if (
                fault.name not in under_way
                and not is_spare
                and not (late and fault.name == "remove the directory")
            ):
                under_way[fault.name] = fault.course(world, chance)
                dealt = max(dealt + 1, workload.begun * FAULTS_A_JOB - 10)
                dealt_at = time.monotonic()
        for name, course in list(under_way.items()):
            try:
                next(course)
            except StopIteration as end:
                del under_way[name]
                hits[name] += end.value
        time.sleep(0.004)
    for course in under_way.values():
        course.close()
    world.board.clear()
    return +hits


def drain(plan: Plan, world: World, workload: Workload) -> None:
    """Returns when the queue is empty, or when nothing has moved for too long."""
    last, moved_at = None, time.monotonic()
    while last != [] and time.monotonic() - moved_at < plan.patience:
        if not any(seat.startswith("submit") for seat in workload.busy):
            # A card on which jobs have failed is out for minutes.
            for card in json.loads(workload.ask(["gpus", "--json"])):
                if card["state"] == "drained":
                    workload.ask(["undrain", str(card["index"])])
            jobs = json.loads(workload.ask(["queue", "--json"]))
            away = [str(job["id"]) for job in jobs if job["state"] == "suspended"]
            if away and "resume" not in workload.busy:
                workload.command("resume", ["resume", *away])
            now = [(job["id"], job["state"]) for job in jobs]
            if now != last:
                last, moved_at = now, time.monotonic()
        world.until(lambda: False, 0.2)


def settle(plan: Plan, world: World, workload: Workload, evidence: Evidence) -> None:
    drain(plan, world, workload)
    if not world.until(lambda: not workload.busy, plan.patience):
        evidence.hangs += [f"gpulot {seat} has not returned" for seat in workload.busy]
    listing = workload.ask(["queue", "--all", "--json"])
    evidence.stated = json.loads(listing)
    evidence.shown = [
        json.loads(workload.ask(["show", "--json", str(job["id"])]))
        for job in evidence.stated
    ]
    evidence.events = [
        json.loads(line) for line in workload.ask(["events"]).splitlines()
    ]
    evidence.events_read = workload.events
    evidence.said_cancelled = workload.said_cancelled
    if evidence.stated and all(job["state"] in FINISHED for job in evidence.stated):
        every_id = f"1-{evidence.stated[-1]['id']}"
        evidence.verdicts = [
            workload.answer_to(["wait", *words])[0]
            for words in ([], [], [every_id], [])
        ]
    # The next command is what clears up after a `run` that was killed.
    workload.ask(["run", "--gpus", "0", "--", "true"])
    world.until(lambda: not world.claimed_nodes(), plan.patience)
    evidence.claims = world.claimed_nodes()

    def remaining() -> set[int]:
        return set(world.others()) - set(world.in_role("sampler"))

    # A keeper that is just leaving may start another daemon.
    world.until(lambda: remaining() <= set(world.in_role("daemon")), plan.patience)
    workload.ask(["daemon", "stop"])
    if world.until(lambda: not remaining(), plan.patience):
        world.until(lambda: not world.others(), SAMPLER_SECONDS + plan.patience)


def play(plan: Plan) -> dict:
    world = World(Path(plan.build), Path(plan.top))
    world.board.without = PROTECTIONS.index(plan.without)
    for _ in range(BYSTANDERS):
        world.add_bystander()
    workload = Workload(world, random.Random(plan.seed))
    hits = inflict(plan, world, workload)
    evidence = Evidence(workload.orders, workload.cancelled, [], plan.spare_jobs)
    try:
        settle(plan, world, workload, evidence)
    except TimeoutError as error:
        evidence.hangs.append(str(error))
    # While anything else is left, the sampler has not been given its time to leave.
    left = set(world.others()) - set(world.in_role("sampler")) or world.others()
    evidence.processes = [world.describe(pid) for pid in left]
    for bystander in list(world.bystanders):
        world.dismiss(bystander)
    evidence.cancelled_ns = workload.cancelled_ns
    evidence.updates = workload.updates
    evidence.signals = world.signalled
    evidence.journal = workload.journal_lines()
    violations = check(evidence)
    if violations and plan.keep:
        world.preserve(Path(plan.keep))
    return {
        "hits": hits,
        "states": Counter(job["state"] for job in evidence.stated or []),
        "violations": violations,
    }


if __name__ == "__main__":
    print(json.dumps(play(Plan(**json.loads(sys.argv[1])))))
