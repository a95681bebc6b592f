"""Limits that change while the faults go on, and the audit of what ran under them."""
import math
import time
from collections.abc import Iterator
from random import Random
from typing import Any

from harness import Site

from .evidence import Evidence, LimitChange, Run
from .forgetting import START_LAG

IN_CONFIG = 4
PLANS = {"small": 1, "large": 3}
# For each group, the words of `queue limit` and the limit that they leave, whatever it was before.
CHOICES = {
    "changing:plan": [(f"plan={plan}", limit) for plan, limit in PLANS.items()],
    "changing:own": [("concurrency_limit=1", 1), ("concurrency_limit=2", 2), ("--clear", IN_CONFIG)],
}
BETWEEN_CHANGES = 1.5  # seconds
JOBS_A_BURST = IN_CONFIG + 1
# A request that its command gave up on may still reach the store for this long.
HELD_REQUEST = 30.0


def tables(release: int) -> str:
    """Some releases lack a plan, whose group must keep its limit."""
    return f'[groups."changing:*"]\nconcurrency_limit = {IN_CONFIG}\n' + "".join(
        f"[plans.{plan}]\nconcurrency_limit = {limit}\n" for plan, limit in PLANS.items()
        if plan != "small" or release % 3 != 2)


class Changer:
    def __init__(self, seed: int, evidence: Evidence, site: Site, url: str) -> None:
        self.dice = Random(f"{seed} limits")
        self.evidence = evidence
        self.site = site
        self.url = url
        self.due = 0.0

    def burst(self, serials: Iterator[int]) -> list[dict[str, Any]]:
        """Jobs that would pass any of their group's limits. Half name that group as their provider instead."""
        group = self.dice.choice(list(CHOICES))
        return [{"handler": "quick", self.dice.choice(["group", "concurrency_group"]): group,
                 "payload": {"serial": next(serials), "sleep": self.dice.uniform(0.02, 0.15)}}
                for _ in range(JOBS_A_BURST)]

    def change_if_due(self) -> None:
        if (began := time.monotonic()) < self.due:
            return
        group = self.dice.choice(list(CHOICES))
        words, limit = self.dice.choice(CHOICES[group])
        said = self.site.run("limit", "--group", group, words, "--redis", self.url, status=None)
        self.due = time.monotonic() + BETWEEN_CHANGES
        if said.status in (0, 3):
            self.evidence.limit_changes.append(LimitChange(group, limit, began, time.monotonic(), said.status == 0))
        elif "no plan" not in said.stderr:
            self.evidence.mishaps.append(f"limit exited with {said.status}: {said.stderr}")


def final_limits(site: Site) -> dict[str, int]:
    return {group: site.json("status", "--group", group)["groups"][group]["concurrency_limit"] for group in CHOICES}


def spans(group: str, evidence: Evidence) -> Iterator[tuple[int, float, float]]:
    """Each limit of the group, with the earliest and the latest time at which it can have been in force."""
    changes = [change for change in evidence.limit_changes if change.group == group]
    lasting = [change for change in changes if change.confirmed and not any(
        change.ended >= rollback.began and change.began <= rollback.ended for rollback in evidence.rollbacks)]
    for change in [LimitChange(group, IN_CONFIG, -math.inf, -math.inf, True), *changes]:
        settled = change.ended + (0 if change.confirmed else HELD_REQUEST)
        replaced = min((later.ended for later in lasting if later.began > settled), default=math.inf)
        yield change.max, change.began, replaced


def earliest_claim(run: Run, evidence: Evidence) -> float:
    """A fault of its host can hold a start back from the fault's beginning."""
    return min([run.started, *(trouble.began for trouble in evidence.troubles if trouble.host == run.host
                               and trouble.began < run.started < trouble.ended + START_LAG)]) - START_LAG


def run_time_limits_hold(runs: list[Run], evidence: Evidence) -> Iterator[str]:
    """Of the jobs that run at once, the last to be claimed was admitted with all the others counted."""
    for group in CHOICES:
        limits = list(spans(group, evidence))
        alive: list[Run] = []
        for run in sorted((run for run in runs if run.group == group), key=lambda run: run.started):
            alive = [other for other in alive if other.last_alive > run.started] + [run]
            claimed = earliest_claim(run, evidence)
            allowed = max(limit for limit, since, until in limits if since <= run.started and until >= claimed)
            if len(alive) > allowed:
                yield f"limit passed: {group} had {len(alive)} in use of {allowed}, at {run.started:.3f}"
        if evidence.final_limits[group] not in (limit for limit, _, until in limits if until == math.inf):
            yield f"limit lost: {group} is left with {evidence.final_limits[group]}"
