"""The config of a chaos run, its limits as the audit knows them, and its jobs."""
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from .evidence import Run

LEASE = 2.0
TENANTS = [f"tenant:{number}" for number in range(4)]


@dataclass(frozen=True)
class Size:
    jobs: int
    workflows: int
    faults: int


@dataclass(frozen=True)
class Limit:
    name: str
    most: int
    charge: Callable[[Run], int]


def group_limit(group: str, most: int) -> Limit:
    return Limit(group, most, lambda run: run.group == group)


BUDGET = Limit("metered budget", 16, lambda run: run.cost)
SLOW = Limit("slow", 3, lambda run: run.handler == "slow")
PROVIDER = group_limit("provider", 2)
STEPS = group_limit("steps", 4)
EACH_TENANT = [group_limit(tenant, 3) for tenant in TENANTS]
LIMITS = [BUDGET, SLOW, PROVIDER, STEPS, *EACH_TENANT]


def _handler(name: str, mode: str, **settings: object) -> str:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("handler.py")), mode]
    settings |= {"command": command, "mode": mode, "max_attempts": 100, "backoff": "50ms"}
    return f"[handlers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


CONFIG = f"""
[pool]
min_workers = 2
max_workers = 4
idle_grace = "2s"
shutdown_grace = "500ms"

[retention]
max_size = "4GiB"

[queues.metered]
cost_budget = {BUDGET.most}

[groups."tenant:*"]
concurrency_limit = {EACH_TENANT[0].most}

{_handler("quick", "warm", concurrency=8)}
{_handler("metered", "warm", concurrency=6)}
{_handler("slow", "warm", concurrency=2, concurrency_limit=SLOW.most)}
{_handler("step", "warm", concurrency=3, concurrency_group=STEPS.name, concurrency_limit=STEPS.most)}
{_handler("tool", "exec", concurrency_group=PROVIDER.name, concurrency_limit=PROVIDER.most)}

[workflows.sum]
steps = [
  {{ name = "plan", handler = "step" }},
  {{ name = "double", for_each = "items", handler = "step", result = "doubles" }},
  {{ name = "add", handler = "tool" }},
]
"""


def ordinary_job(serial: int, dice: Random) -> dict[str, Any]:
    """A line of `push --jsonl`."""
    script: dict[str, object] = {"serial": serial}
    job: dict[str, Any] = {"handler": "quick", "payload": script}
    kind, fate = dice.random(), dice.random()
    if kind < 0.01:
        job["handler"] = "tool"
        script["sleep"] = dice.uniform(0, 0.1)
    elif kind < 0.2:
        cost = dice.randint(1, 3)
        job |= {"handler": "metered", "queue": "metered", "group": dice.choice(TENANTS), "cost": cost}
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
