"""The config of a chaos run, its limits as the audit knows them, and its jobs."""
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from . import framework, run_time_limits
from .evidence import Run

LEASE = 2.0
RELEASES = 12
BUSY_TENANTS = 4  # these have enough jobs to stay at their limit
FIRING_INTERVAL_MS = 250
SCHEDULES = f"""
[schedules.free]
every = "{FIRING_INTERVAL_MS}ms"
handler = "tick"
queue = "firings"
payload = {{}}
overlap = true

[schedules.lone]
every = "{FIRING_INTERVAL_MS}ms"
handler = "tick"
queue = "firings"
payload = {{ sleep = 0.4 }}
"""


@dataclass(frozen=True)
class Size:
    jobs: int
    workflows: int
    faults: int
    tenants: int = 1000


@dataclass(frozen=True)
class Fate:
    """What must become of a run of `order`."""
    error: str | None  # a word in it
    undone: list[tuple[str, int]]  # each compensation's step, and what its state says was paid


_ONE_CHARGE = [("charge", 2), ("scan", 1), ("reserve", 1)]
FATES = {"dies": Fate("is dead", _ONE_CHARGE), "lapses": Fate("timeout", _ONE_CHARGE),
         "loops": Fate("max_transitions", [("charge", 4), ("charge", 3), *_ONE_CHARGE]), "ships": Fate(None, [])}


@dataclass(frozen=True)
class Limit:
    name: str
    max: int
    charge: Callable[[Run], int]


BUDGET = Limit("metered budget", 16, lambda run: run.cost)
SLOW = Limit("slow", 3, lambda run: run.handler == "slow")
# Reloads rename these handlers' groups and change the cost of `priced`, so they go by handler, as a provider would.
PROVIDER = Limit("provider", 2, lambda run: run.handler == "tool")
STEPS = Limit("steps", 4, lambda run: run.handler == "step")
PRICED = Limit("priced budget", 6, lambda run: run.price)
LIMITS = [BUDGET, SLOW, PROVIDER, STEPS, PRICED]
EACH_TENANT = Limit("each tenant", 3, lambda run: 1)


def _handler(name: str, mode: str, **settings: object) -> str:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("handler.py")), mode]
    settings |= {"command": command, "mode": mode, "max_attempts": 100, "backoff": "50ms"}
    return f"[handlers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def config(release: int) -> str:
    """Each release has other names for its groups, and another cost for `priced`."""
    price = 1 + release % 3
    return f"""
[pool]
min_workers = 2
max_workers = 4
idle_grace = "2s"
shutdown_grace = "500ms"

[retention]
max_size = "4GiB"

[queues.metered]
cost_budget = {BUDGET.max}

[groups.priced{release}]
cost_budget = {PRICED.max}

[groups."tenant:*"]
concurrency_limit = {EACH_TENANT.max}

{run_time_limits.tables(release)}
{_handler("quick", "warm", concurrency=8)}
{_handler("tick", "warm", concurrency=4)}
{_handler("metered", "warm", concurrency=6)}
{_handler("slow", "warm", concurrency=2, concurrency_limit=SLOW.max)}
{_handler("step", "warm", concurrency=3, concurrency_group=f"steps {release}", concurrency_limit=STEPS.max)}
{_handler("tool", "exec", concurrency_group=f"provider {release}", concurrency_limit=PROVIDER.max)}
{_handler("priced", "warm", concurrency=6, concurrency_group=f"priced{release}", cost_units=price)}
env = {{ CHAOS_PRICE = "{price}" }}
{_handler("undo", "warm", concurrency=2)}
{_handler("tell", "exec")}
{framework.HANDLER}

[workflows.sum]
steps = [
  {{ name = "plan", handler = "step" }},
  {{ name = "double", for_each = "items", handler = "step", result = "doubles" }},
  {{ name = "add", handler = "tool" }},
]

[workflows.order]
max_transitions = 8
on_failure = "tell"
steps = [
  {{ name = "reserve", handler = "step", compensate = "undo" }},
  {{ name = "scan", for_each = "pages", handler = "step", max_failures = 1, compensate = "undo" }},
  {{ name = "rest", sleep = "100ms" }},
  {{ name = "charge", handler = "tool", compensate = "undo" }},
  {{ name = "ship", handler = "step", end = true }},
  {{ name = "ask", on = {{ again = "ship" }}, timeout = "100ms" }},
]
"""


def ordinary_job(serial: int, tenants: int, dice: Random) -> dict[str, Any]:
    """A line of `push --jsonl`."""
    script: dict[str, object] = {"serial": serial}
    job: dict[str, Any] = {"handler": "quick", "payload": script}
    kind, fate = dice.random(), dice.random()
    if dice.random() < 0.8:
        job["group"] = f"tenant:{dice.randrange(tenants)}"
    if kind < 0.01:
        job["handler"] = "tool"
        script["sleep"] = dice.uniform(0, 0.1)
    elif kind < 0.05:
        job["handler"] = "priced"
        script["sleep"] = dice.uniform(0, 0.05)
    elif kind < 0.2:
        cost = dice.randint(1, 3)
        job |= {"handler": "metered", "queue": "metered", "cost": cost}
        if dice.random() < 0.7:
            job["group"] = f"tenant:{dice.randrange(BUSY_TENANTS)}"
        script |= {"cost": cost, "sleep": dice.uniform(0, 0.04)}
    if fate < 0.01:
        script["failures"] = dice.randint(1, 2)
    elif fate < 0.012:
        script["doomed"] = True
    elif fate < 0.02:
        job["delay"] = "200ms"
    return job


def slow_job(serial: int, dice: Random) -> dict[str, Any]:
    """These keep a limit full, and many outlast a lease, so that a cut-off host has something to pass it with."""
    return {"handler": "slow", "payload": {"serial": serial, "sleep": dice.uniform(0.5, 3) * LEASE}}


def sum_of_workflow(count: int) -> int:
    return count * (count - 1)
