"""The jobs of a chaos run that have an order key, a debounce key or an expiry, and what the audit holds them to."""
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import Any

from .evidence import Evidence, Record, Run
from .forgetting import made_at, may_be_forgotten
from .workload import BUSY_TENANTS, LEASE

ORDER_KEYS = 12
DEBOUNCE_KEYS = 3
DEBOUNCING_TENANTS = 2
# From a claim to the handler's note of the start, through a frozen Redis and on a busy host that suffers no fault.
LONGEST_LAG = 2 * LEASE + 1


def with_timing(job: dict[str, Any], dice: Random) -> dict[str, Any]:
    """Gives some ordinary jobs these options. A doomed one gets none, as it would hold its order key for good."""
    script, kind = job["payload"], dice.random()
    if script.get("doomed"):
        return job
    if kind < 0.04:
        job |= {"order": f"doc:{dice.randrange(ORDER_KEYS)}", "priority": dice.randint(0, 1)}
    elif kind < 0.08 and job["handler"] == "quick":
        job |= {"debounce": f"doc:{dice.randrange(DEBOUNCE_KEYS)}", "delay": "100ms", "max_delay": "500ms",
                "group": f"tenant:{BUSY_TENANTS + dice.randrange(DEBOUNCING_TENANTS)}"}
        script["sleep"] = dice.uniform(0, 0.5)
    elif 0.08 <= kind < 0.1:
        job["expires"] = dice.choice([0.3, 1.5])
        if (hindrance := dice.random()) < 0.3:
            job["limit"] = 0
        elif hindrance < 0.6:
            script["failures"] = 1000
    return job


def slow_ordered_job(serial: int, dice: Random) -> dict[str, Any]:
    """No limit covers these, so only their key can make a cut-off host end them."""
    return {"handler": "quick", "order": f"slow:{serial % 3}",
            "payload": {"serial": serial, "sleep": dice.uniform(0.5, 3) * LEASE}}


def key_of(serial: int | None, evidence: Evidence) -> str | None:
    job = evidence.timed.get(serial, {}) if serial is not None else {}
    if "debounce" in job:
        return f"debounce key {job['debounce']} of {job['group']}"
    return f"order key {job['order']}" if "order" in job else None


def runs_by_key(runs: list[Run], evidence: Evidence) -> dict[str, list[Run]]:
    by_key = defaultdict(list)
    for run in runs:
        if key := key_of(run.serial, evidence):
            by_key[key].append(run)
    return by_key


def expired(serial: int, record: Record, evidence: Evidence) -> bool:
    return "expires" in evidence.timed.get(serial, {}) and record.state == "cancelled" and "expired" in record.error


def recorded_runs(evidence: Evidence) -> dict[str, Run]:
    """By job, the run whose result the store has."""
    return {run.id: run for run in evidence.runs
            if run.id in evidence.records and evidence.records[run.id].result == f'"{run.name}"'}


def keys_keep_their_order(evidence: Evidence) -> Iterator[str]:
    recorded = recorded_runs(evidence)
    for key, runs in runs_by_key(evidence.runs, evidence).items():
        ahead = {later: earlier for earlier, later in pairwise(sorted({run.id for run in runs}))}
        for run in runs:
            before = recorded.get(ahead.get(run.id, ""))
            if before and run.started < before.last_alive and not any(
                    may_be_forgotten(run, rollback, evidence) for rollback in evidence.rollbacks):
                yield f"out of order: job {run.id} of {key} started before job {before.id} had succeeded"


def no_change_lost(evidence: Evidence) -> Iterator[str]:
    """The job that a debounced push names runs with that payload, or with that of a later push."""
    recorded = recorded_runs(evidence)
    for serial, id in evidence.accepted.items():
        if "debounce" not in evidence.timed.get(serial, {}) or id not in recorded:
            continue
        ran, (sent, confirmed) = recorded[id].serial, evidence.pushed_between[serial]
        # A push that was never confirmed may have arrived after later ones.
        if ran in evidence.accepted and ran < serial and not any(
                rollback.began <= confirmed and sent <= rollback.ended for rollback in evidence.rollbacks):
            yield f"change lost: job {id} ran with payload {ran}, though it was given {serial}"


def no_start_after_expiry(evidence: Evidence) -> Iterator[str]:
    for run in evidence.runs:
        if run.serial is None or "expires" not in evidence.timed.get(run.serial, {}):
            continue
        latest = made_at(run.id) + evidence.timed[run.serial]["expires"] + LONGEST_LAG
        held_until = (trouble.ended + LONGEST_LAG for trouble in evidence.troubles
                      if trouble.host == run.host and trouble.began < latest)
        if run.started > max(latest, *held_until, 0):
            yield f"started after its expiry: job {run.id}, at {run.started:.3f}"


CHECKS = (keys_keep_their_order, no_change_lost, no_start_after_expiry)
