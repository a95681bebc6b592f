"""What a rollback of Redis excuses: only the pushes, starts and outcomes that its snapshot shows to be forgotten."""
import time
from collections.abc import Iterator
from dataclasses import replace

from .evidence import Evidence, Rollback, Run

# From a claim to the handler's note of the start, on a host that suffers no fault.
START_LAG = 1.0
# An id starts with the time at which it was made, in microseconds of the wall clock.
STAMP_DIGITS = 13
WALL_CLOCK_LEAD = time.time() - time.monotonic()


def made_at(id: str) -> float:
    return int(id[:STAMP_DIGITS], 16) / 1e6 - WALL_CLOCK_LEAD


def has_vanished(id: str, evidence: Evidence) -> bool:
    """A job or a workflow run that was made after a snapshot, and went with it."""
    return id not in evidence.records and any(
        rollback.began <= made_at(id) <= rollback.ended and id not in rollback.kept for rollback in evidence.rollbacks)


def without_the_vanished(evidence: Evidence) -> Evidence:
    ids = {*evidence.accepted.values(), *(run.id for run in evidence.runs), *evidence.workflow_ids()}
    gone = {id for id in ids - evidence.workflow_ends.keys() if has_vanished(id, evidence)}
    return replace(evidence, runs=[run for run in evidence.runs if run.id not in gone],
                   accepted={serial: id for serial, id in evidence.accepted.items() if id not in gone},
                   workflows={id: count for id, count in evidence.workflows.items() if id not in gone},
                   orders={id: fate for id, fate in evidence.orders.items() if id not in gone})


def may_be_forgotten(run: Run, rollback: Rollback, evidence: Evidence) -> bool:
    """Whether its claim can have come after the snapshot. A fault of its host can hold a start back until its end."""
    if run.started < rollback.began or rollback.has_finished(run.id):
        return False
    held_until = (trouble.ended for trouble in evidence.troubles
                  if trouble.host == run.host and trouble.began < rollback.ended + START_LAG)
    return run.started < max(rollback.ended, *held_until, 0) + START_LAG


def forgotten_starts(id: str, runs: list[Run], evidence: Evidence) -> int:
    """A job that a snapshot has as running may have ended since, and is then put back as if it had not been claimed."""
    return sum(sum(may_be_forgotten(run, rollback, evidence) for run in runs) + (rollback.kept.get(id) == "running")
               for rollback in evidence.rollbacks)


def known_to_the_store(evidence: Evidence) -> Iterator[Run]:
    """A run whose start was forgotten counts against the limits only until the rollback."""
    for run in evidence.runs:
        forgotten = min((rollback.asked for rollback in evidence.rollbacks
                         if run.last_alive > rollback.asked and may_be_forgotten(run, rollback, evidence)),
                        default=None)
        if forgotten is None:
            yield run
        elif run.started < forgotten:
            yield replace(run, last_alive=forgotten)


def outcome_was_forgotten(id: str, evidence: Evidence) -> bool:
    """The one that was first read."""
    return any(evidence.first_seen_at[id] < rollback.ended and id in rollback.kept and not rollback.has_finished(id)
               for rollback in evidence.rollbacks)
