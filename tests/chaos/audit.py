"""Holds the evidence against the guarantees. Each check yields a sentence for each breach."""
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from . import timing
from .evidence import Evidence, Record, Run, Trouble
from .firings import firings_hold
from .forgetting import forgotten_starts, known_to_the_store, outcome_was_forgotten, without_the_vanished
from .framework import messages_hold
from .run_time_limits import run_time_limits_hold
from .workload import EACH_TENANT, FATES, LEASE, LIMITS, Limit, sum_of_workflow

# A shorter freeze cannot cost a host its lease, and so excuses nothing.
LONG_FREEZE = LEASE / 2
# A job that had been handed over before a freeze notes its start only after it.
THAW = 0.5


def peak(limit: Limit, runs: Iterable[Run]) -> tuple[int, float]:
    """The most that was in use at once, and when."""
    changes = sorted(change for run in runs if (charge := limit.charge(run))
                     for change in ((run.started, charge), (run.last_alive, -charge)))
    highest, load = (0, 0.0), 0
    for at, step in changes:
        load += step
        highest = max(highest, (load, at))
    return highest


def bound_by_limits(runs: Iterable[Run], freezes: Iterable[Trouble]) -> list[Run]:
    """A frozen host cannot end its handlers, so they count only until it froze."""
    long_freezes = defaultdict(list)
    for freeze in freezes:
        if freeze.ended - freeze.began >= LONG_FREEZE:
            long_freezes[freeze.host].append(freeze)
    bound = []
    for run in runs:
        froze = min((freeze.began for freeze in long_freezes[run.host]
                     if run.started < freeze.ended + THAW and run.last_alive > freeze.began), default=None)
        if froze is None:
            bound.append(run)
        elif run.started < froze:
            bound.append(replace(run, last_alive=froze))
    return bound


def limited(runs: list[Run]) -> Iterator[tuple[Limit, list[Run]]]:
    """Each limit, with runs among which are all that it covers."""
    yield from ((limit, runs) for limit in LIMITS)
    by_tenant = defaultdict(list)
    for run in runs:
        if run.group and run.group.startswith("tenant:"):
            by_tenant[run.group].append(run)
    yield from ((replace(EACH_TENANT, name=tenant), its_runs) for tenant, its_runs in by_tenant.items())


def no_limit_passed(evidence: Evidence) -> Iterator[str]:
    bound = bound_by_limits(known_to_the_store(evidence), evidence.freezes)
    yield from run_time_limits_hold(bound, evidence)
    for limit, runs in limited(bound):
        highest, at = peak(limit, runs)
        if highest > limit.max:
            yield f"limit passed: {limit.name} had {highest} in use of {limit.max}, at {at:.3f}"


def one_at_a_time(evidence: Evidence) -> Iterator[str]:
    bound = bound_by_limits(known_to_the_store(evidence), evidence.freezes)
    for key, runs in timing.runs_by_key(bound, evidence).items():
        highest, at = peak(Limit(key, 1, lambda run: 1), runs)
        if highest > 1:
            yield f"overlap: {key} had {highest} jobs running, at {at:.3f}"


def was_killed_too_often(record: Record) -> bool:
    return record.state == "dead" and "died under it" in record.error


def no_job_lost(evidence: Evidence) -> Iterator[str]:
    for serial, id in evidence.accepted.items():
        record, due = evidence.records.get(id), "dead" if serial in evidence.doomed else "succeeded"
        if not record:
            yield f"lost: the store has no job {id}"
        elif record.state != due and not (was_killed_too_often(record) or timing.expired(serial, record, evidence)):
            yield f"lost: job {id} is {record.state}: {record.error}"


def no_job_pushed_twice(evidence: Evidence) -> Iterator[str]:
    ids = dict(evidence.accepted)
    for run in evidence.runs:
        if run.serial is not None and ids.setdefault(run.serial, run.id) != run.id:
            yield f"pushed twice: as {ids[run.serial]} and {run.id}"


def one_outcome_each(evidence: Evidence) -> Iterator[str]:
    successes = {(run.id, json.dumps(run.name)) for run in evidence.runs if run.succeeded}
    for id, record in evidence.records.items():
        if record.state == "succeeded" and (id, record.result) not in successes:
            yield f"false outcome: no handler gave job {id} the result {record.result}"
        if evidence.first_seen.get(id, record) != record and not outcome_was_forgotten(id, evidence):
            yield f"overwritten: job {id} was {evidence.first_seen[id]} and is {record}"
    steps = {run.id for run in evidence.runs if run.serial is None and run.succeeded}
    doomed = {run.id for run in evidence.runs if run.serial is None} - steps
    counts = Counter(record.state for record in evidence.records.values())
    counts += Counter(succeeded=len(steps), dead=len(doomed))
    if counts != Counter(evidence.counts):
        yield f"miscounted: the store counts {evidence.counts}, but there are {dict(counts)}"


def no_run_without_cause(evidence: Evidence) -> Iterator[str]:
    by_job = defaultdict(list)
    for run in evidence.runs:
        by_job[run.id].append(run)
    for id, runs in by_job.items():
        record = evidence.records.get(id)
        unrecorded = len(runs) - record.attempts - record.interruptions if record else 0
        if unrecorded > 0 and unrecorded > forgotten_starts(id, runs, evidence):
            yield f"run twice: job {id} started {len(runs)} times, and is {record}"


def workflows_add_up(evidence: Evidence) -> Iterator[str]:
    for id, count in evidence.workflows.items():
        end = evidence.workflow_ends.get(id)
        if not end or end["status"] != "succeeded" or json.loads(end["state"]).get("sum") != sum_of_workflow(count):
            yield f"wrong workflow: run {id} of {count} items is {end}"
    steps = len({run.id for run in evidence.runs if run.step in ("plan", "double", "add")})
    if steps != (planned := sum(count + 2 for count in evidence.workflows.values())):
        yield f"wrong workflow: the runs made {steps} jobs instead of {planned}"


def failures_are_cleaned_up(evidence: Evidence) -> Iterator[str]:
    starts: dict[tuple[str | None, str], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in evidence.runs:
        starts[run.workflow_run, run.handler][run.id].append(run)
    for id, name in evidence.orders.items():
        fate, end = FATES[name], evidence.workflow_ends.get(id, {})
        status = "failed" if fate.error else "succeeded"
        if end.get("status") != status or fate.error and fate.error not in end["error"]:
            yield f"wrong workflow: run {id}, which {name}, is {end}"
        if (told := len(starts[id, "tell"])) != (1 if fate.error else 0):
            yield f"wrong on_failure: run {id}, which {name}, had {told} such jobs"
        compensations = [runs for _, runs in sorted(starts[id, "undo"].items())]
        if (undone := [(runs[0].step, runs[0].paid) for runs in compensations]) != fate.undone:
            yield f"wrong compensations: run {id}, which {name}, has undone {undone}"
        for earlier, later in pairwise(compensations):
            if not any(run.succeeded and run.last_alive <= min(each.started for each in later) for run in earlier):
                yield f"wrong compensations: job {later[0].id} started before job {earlier[0].id} had succeeded"


def nothing_else_amiss(evidence: Evidence) -> Iterator[str]:
    yield from (f"left over: {what}" for what in evidence.left_over)
    yield from (f"mishap: {what}" for what in evidence.mishaps)


def audit(evidence: Evidence) -> list[str]:
    kept = without_the_vanished(evidence)
    checks = (no_job_lost, no_job_pushed_twice, one_outcome_each, no_run_without_cause, workflows_add_up,
              failures_are_cleaned_up, firings_hold, messages_hold, nothing_else_amiss, *timing.CHECKS)
    return [*no_limit_passed(evidence), *one_at_a_time(evidence),
            *(breach for check in checks for breach in check(kept))]
