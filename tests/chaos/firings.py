"""The schedules of a chaos run, and the audit of their firings."""
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from harness import Site

from .evidence import Evidence, Firing
from .forgetting import WALL_CLOCK_LEAD, made_at
from .workload import FIRING_INTERVAL_MS, LEASE

# For a host to join the fleet again after a fault, and then to fire.
RECOVERY = 1.5 * LEASE
LATENESS = 1.0
# The faults of a host that leave its supervisor at work.
HARMLESS = {"handler killed", "worker killed", "worker frozen", "workers cut off", "config reloaded"}


def read_firings(site: Site, evidence: Evidence) -> None:
    """Also takes their jobs out of what the other checks look at."""
    jobs = site.json("jobs", "--queue", "firings", "--limit", 10**6)
    evidence.firings = [Firing(job["id"], job["schedule"], job["scheduled_at_ms"], job["state"]) for job in jobs]
    evidence.firings_counted = site.status()["schedules"]["fired"]
    evidence.firing_runs = [run for run in evidence.runs if run.handler == "tick"]
    evidence.runs = [run for run in evidence.runs if run.handler != "tick"]
    for firing in evidence.firings:
        evidence.counts[firing.state] -= 1


def could_fire(at: float, evidence: Evidence) -> bool:
    """Whether the store and some supervisor were well from some time before until the firing would have been late."""
    def touches(began: float, ended: float) -> bool:
        return began < at + LATENESS and at < ended + RECOVERY

    if any(stall.began < at + LATENESS and at < stall.ended for stall in evidence.stalls):
        return False
    ill = {spell.host for kind, spell in evidence.spells if kind not in HARMLESS and touches(spell.began, spell.ended)}
    return "redis" not in ill and not ill >= {spell.host for _, spell in evidence.spells} - {"redis"}


def each_firing_once(evidence: Evidence) -> Iterator[str]:
    for (schedule, at_ms), count in Counter((each.schedule, each.at_ms) for each in evidence.firings).items():
        if count > 1 or at_ms % FIRING_INTERVAL_MS:
            yield f"fired twice: {schedule} has {count} jobs for {at_ms}"
    if len(evidence.firings) != evidence.firings_counted:
        yield f"firings miscounted: the store counts {evidence.firings_counted}, and has {len(evidence.firings)} jobs"


def no_firing_dropped(evidence: Evidence) -> Iterator[str]:
    """One that is missing must have been caught up with in time."""
    times = sorted(firing.at_ms for firing in evidence.firings if firing.schedule == "free")
    for before, after in pairwise(times):
        for at_ms in range(before + FIRING_INTERVAL_MS, after - int(LATENESS * 1000) + 1, FIRING_INTERVAL_MS):
            if could_fire(at_ms / 1000 - WALL_CLOCK_LEAD, evidence):
                yield f"firing dropped: there is none for {at_ms}, and the next is for {after}"


def no_firing_overlaps(evidence: Evidence) -> Iterator[str]:
    for before, after in pairwise(firing for firing in evidence.firings if firing.schedule == "lone"):
        if before.state != "dead" and not any(run.id == before.id and run.succeeded
                                              and run.last_alive < made_at(after.id) for run in evidence.firing_runs):
            yield f"firings overlap: job {after.id} was made before {before.id} had ended"


def firings_hold(evidence: Evidence) -> Iterator[str]:
    for check in each_firing_once, no_firing_dropped, no_firing_overlaps:
        yield from check(evidence)
