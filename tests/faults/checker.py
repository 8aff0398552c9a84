"""Judges a round. It shares no code with gpulot, and reads none of its files: only what the jobs
wrote, what the commands printed, and what the kernel showed at the end."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from history import FINISHED, check_attempts, check_events
from workload import GROWTH_MIB, Order, Update
from world import USABLE_MIB

# A submit that fails after its question went out says that it cannot tell.
DOUBT = "may have been"

Violations = Iterator[tuple[str, str]]
Task = tuple[str, int]


@dataclass
class Evidence:
    orders: list[Order]
    cancelled: set[int]
    journal: list[str]
    jobs_were_spared: bool
    stated: list[dict] | None = None  # gpulot queue --all --json
    shown: list[dict] = field(default_factory=list)  # gpulot show --json, of each job
    events: list[dict] | None = None  # gpulot events
    events_read: list[dict] = field(default_factory=list)  # by --since, meanwhile
    cancelled_ns: dict[int, int] = field(default_factory=dict)  # acknowledged then
    said_cancelled: set[int] = field(default_factory=set)  # by gpulot cancel
    updates: list[Update] = field(default_factory=list)
    # At the end, the exit codes of: wait, wait, wait for every id, and wait.
    verdicts: list[int] = field(default_factory=list)
    hangs: list[str] = field(default_factory=list)
    claims: list[str] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)


@dataclass
class Run:
    """One start of one job, as it told it."""

    task: Task
    first_ns: int
    last_ns: int = 0
    cards: list[str] = field(default_factory=list)
    code: int | None = None
    refused: bool = False
    damaged: bool = False
    # While it was not suspended or parked: the times of its first line and of its last.
    stints: dict[str, list[int]] = field(default_factory=dict)
    holding_ns: int | None = None


def read_runs(journal: list[str]) -> dict[Task, list[Run]]:
    runs: dict[tuple, Run] = {}
    for line in journal:
        when, tag, index, start, stint, event, detail = line.split()
        run = runs.setdefault((tag, index, start), Run((tag, int(index)), int(when)))
        run.last_ns = int(when)
        run.stints.setdefault(stint, [run.last_ns] * 2)[1] = run.last_ns
        run.refused |= event == "refused"
        run.damaged |= event == "damaged"
        if event == "card":
            run.cards.append(detail)
        elif event == "holding":
            run.holding_ns = run.last_ns
        elif event == "end":
            run.code = int(detail)
    by_task = defaultdict(list)
    for run in runs.values():
        by_task[run.task].append(run)
    return by_task


def is_truthful(job: dict, order: Order, runs: list[Run], evidence: Evidence) -> bool:
    state, code = job["state"], runs[-1].code if runs else None
    if state == "done":
        return code == 0
    if state == "cancelled":
        return job["id"] in evidence.cancelled
    if state == "timeout":
        return order.endless
    if state == "over-memory" or "machine went down" in (job["reason"] or ""):
        return False
    # Where no fault touched a job or its keeper, each must have come to its own end.
    own_failure = state == "failed" and code == job["exit_code"]
    return own_failure or not evidence.jobs_were_spared


def names_leftovers(job: dict, order: Order, evidence: Evidence) -> bool:
    """A job names leftovers only if it had some, and an undisturbed one names its child."""
    if order.stray == "none":
        return not job["leftovers"]
    must_name = order.stray == "child" and evidence.jobs_were_spared
    return bool(job["leftovers"]) or not must_name or job["id"] in evidence.cancelled


def check_states(evidence: Evidence, runs: dict[Task, list[Run]]) -> Violations:
    by_name = defaultdict(list)
    for job in evidence.stated:
        by_name[job["name"]].append(job)
    for order in evidence.orders:
        jobs = by_name[order.tag]
        ids = [job["id"] for job in jobs]
        ran = any(runs.get((order.tag, i)) for i in range(order.tasks + 1))
        if order.verb != "submit":
            continue
        if set(order.ids) - set(ids) or ((ran or jobs) and len(jobs) < order.tasks):
            yield "forgotten", f"{order} is listed as {ids}"
        elif len(jobs) > order.tasks:
            yield "ran twice", f"{order} was queued as {ids}"
        elif jobs and (order.status or 0) > 0 and DOUBT not in order.complaint:
            yield "false state", f"{order} was refused, and yet queued as {ids}"
        for job in jobs:
            own = runs.get((order.tag, job["array_index"] or 0), [])
            told = f"job {job['id']} is {job['state']} ({job['reason']})"
            cancelled_ns = evidence.cancelled_ns.get(job["id"])
            if cancelled_ns and any(run.first_ns > cancelled_ns for run in own):
                yield "forgotten", f"{told}, and started after it had been cancelled"
            if job["state"] not in FINISHED:
                yield "unfinished", told
            elif not is_truthful(job, order, own, evidence):
                yield "false state", f"{told}; its runs: {[r.code for r in own]}"
            elif job["state"] == "done" and not names_leftovers(job, order, evidence):
                yield "false state", f"{told}, with leftovers {job['leftovers']}"


def check_answers(evidence: Evidence) -> Violations:
    for job in evidence.stated:
        if job["id"] in evidence.said_cancelled and job["state"] != "cancelled":
            yield (
                "false answer",
                f"cancel counted job {job['id']}, which is {job['state']}",
            )
    if evidence.verdicts:
        first, second, named, last = evidence.verdicts
        truth = int(any(job["state"] != "done" for job in evidence.stated))
        if first != second or first > truth or named != truth or last != truth:
            yield "false answer", f"the waits exited with {evidence.verdicts}"


def check_updates(evidence: Evidence, orders: dict[str, Order]) -> Violations:
    """One that succeeded was made once, one that was refused never, and any other at most once."""
    by_task = defaultdict(list)
    for update in evidence.updates:
        by_task[update.task].append(update)
    for job in evidence.stated:
        order = orders[job["name"]]
        own = by_task[job["name"], job["array_index"] or 0]
        made = [update for update in own if update.made_ns]
        possible = [update for update in own if not update.is_refused]
        least, most = (
            order.seconds + sum(update.more_seconds for update in some)
            for some in (made, possible)
        )
        lots = {
            order.lot_mib + GROWTH_MIB * any(update.grows for update in some)
            for some in (made, possible)
        }
        seconds, mib = job["time_limit_seconds"] or 0, job["gpu_mem_mib"]
        if not least <= seconds <= most or not (order.auto or mib in lots):
            yield (
                "false update",
                f"job {job['id']} has {seconds} s and {mib} MiB after {order} and {own}",
            )


def check_history(
    evidence: Evidence, orders: dict[str, Order], runs: dict[Task, list[Run]]
) -> Violations:
    for what in check_events(evidence.events, evidence.events_read, evidence.stated):
        yield "false event", what
    for job in evidence.shown:
        order = orders[job["name"]]
        codes = [run.code for run in runs.get((order.tag, job["array_index"] or 0), [])]
        undisturbed = evidence.jobs_were_spared and not (
            order.auto or order.endless or job["id"] in evidence.cancelled
        )
        if job["state"] in FINISHED:
            for what in check_attempts(job, codes, undisturbed):
                yield "false attempt", what


def check_runs(orders: dict[str, Order], runs: dict[Task, list[Run]]) -> Violations:
    for task, own in runs.items():
        order = orders[task[0]]
        overlap = any(a.last_ns > b.first_ns for a, b in pairwise(own))
        if overlap or (len(own) > 1 + order.retries and not order.auto):
            yield "ran twice", f"{task} ran {len(own)} times"
        if any(run.refused for run in own) and not order.auto:
            yield "overbooked", f"{task} was refused memory within its lot"
        if any(run.damaged for run in own):
            yield "data lost", f"{task} found its GPU memory changed"
        if any(len(run.cards) > order.gpus for run in own):
            yield "overbooked", f"{task} had more cards than the {order.gpus} it asked"


def tenancies(
    order: Order, run: Run, grown_ns: int | None
) -> Iterator[tuple[int, int, int]]:
    """From when until when it certainly had how many MiB on each of its cards."""
    for first_ns, last_ns in run.stints.values():
        if grown_ns and grown_ns < last_ns:
            yield max(first_ns, grown_ns), last_ns, GROWTH_MIB
        if not order.auto:
            yield first_ns, last_ns, order.lot_mib or USABLE_MIB
        elif run.holding_ns and run.holding_ns < last_ns:
            yield max(first_ns, run.holding_ns), last_ns, order.needs_mib


def check_cards(
    orders: dict[str, Order], runs: dict[Task, list[Run]], updates: list[Update]
) -> Violations:
    grown_ns = {
        update.task: update.made_ns
        for update in reversed(updates)
        if update.grows and update.made_ns
    }
    changes = [
        change
        for task, own in runs.items()
        for run in own
        for card in run.cards
        for first_ns, last_ns, mib in tenancies(
            orders[task[0]], run, grown_ns.get(task)
        )
        for change in [(first_ns, mib, card, task), (last_ns + 1, -mib, card, task)]
    ]
    booked: dict[str, Counter] = defaultdict(Counter)
    for _, mib, card, task in sorted(changes):
        booked[card] += {task: mib}
        if mib > 0 and booked[card].total() > USABLE_MIB:
            yield "overbooked", f"card {card} had {dict(booked[card])} at once"


def check(evidence: Evidence) -> list[tuple[str, str]]:
    runs = read_runs(evidence.journal)
    orders = {order.tag: order for order in evidence.orders}
    return [
        *(("hang", what) for what in evidence.hangs),
        *(check_states(evidence, runs) if evidence.stated is not None else ()),
        *(check_answers(evidence) if evidence.stated is not None else ()),
        *(check_updates(evidence, orders) if evidence.stated is not None else ()),
        *(check_history(evidence, orders, runs) if evidence.events is not None else ()),
        *check_runs(orders, runs),
        *check_cards(orders, runs, evidence.updates),
        *(("claim left", node) for node in evidence.claims),
        *(("process left", process) for process in evidence.processes),
        *(("stray signal", signal) for signal in evidence.signals),
    ]
