"""A small store that release 0.1.0 (commit e9573cd) wrote, what it showed of that, and its library. See make.py."""
import hashlib
from pathlib import Path
from typing import Any

from flows import EACH, KIDS, does, handler, workflow
from harness import EXEC, WARM, Site

DUMP = Path(__file__).with_name("dump.rdb")
LIBRARY = Path(__file__).with_name("library.lua.gz")
MANIFEST = Path(__file__).with_name("manifest.json")

# Whatever must not end by itself lasts this long, so that the store stays the same as the calendar moves on.
AGES = "36000d"
# Whatever must end by itself lasts this long. The store was written years ago by its own clock.
SOON = "1h"
BINARY = bytes(range(256))
LARGE = b"0123456789" * 10_000

CONFIG = f"""
[retention]
succeeded = "{AGES}"
[groups.starts]
rate_limit = "2/{AGES}"
[groups.tokens]
token_rate = "100/{AGES}"
[groups.budget]
cost_budget = 10
[groups."tenant:*"]
concurrency_limit = 1
[handlers.job]
{EXEC}
backoff = "{SOON}"
[handlers.patient]
{EXEC}
backoff = "{AGES}"
[handlers.costly]
{EXEC}
concurrency_group = "budget"
[handlers.warm]
{WARM}
concurrency = 4
[handlers.refused]
{WARM}
concurrency_group = "provider"
[handlers.cat]
command = ["cat"]
""" + "".join([
    handler("hesitant", "None if is_open('go') else exit(75)", backoff=SOON),
    handler("first", "{'first': True}"),
    handler("slow", "gate('go') or {'slow': True}"),
    handler("each", "exit(65) if p['item'] < 0 and not is_open('go') else p['item'] * 2 or gate('go') or 0"),
    workflow("plain", does("first"), does("slow"), deadline=AGES),
    workflow("kid", EACH, max_cost_units=50),
    workflow("parent", KIDS),
    workflow("ask", 'name = "ask", on = { approve = "first" }', does("first")),
    workflow("notify", does("slow") + ', on = { approve = "first" }', does("first")),
])


def _abridged(value: Any) -> Any:
    is_long = isinstance(value, str) and len(value) > 200
    return "sha256:" + hashlib.sha256(value.encode()).hexdigest() if is_long else value


def _only(keys: str, entry: dict[str, Any]) -> dict[str, Any]:
    return {key: _abridged(entry[key]) for key in keys.split() if entry.get(key) is not None}


def shown(site: Site, jobs: dict[str, str], runs: dict[str, str]) -> dict[str, Any]:
    """What the commands say of the store and of these ids, less whatever depends on the time of asking."""
    job = ("id state handler queue attempts interruptions payload payload_base64 result result_base64 error group "
           "priority limit cost tokens unique pushed_at_ms")
    run = "id workflow status step state error budget started_at_ms ended_at_ms"
    account = "waiting running cost_units paused rate_limit token_rate"
    status = site.status()
    return {
        "jobs": {name: _only(job, site.job(id)) for name, id in jobs.items()},
        "runs": {name: _only(run, site.json("workflow", "status", id)) for name, id in runs.items()},
        "counts": status["jobs"],
        "queues": {name: _only(account, entry) for name, entry in status["queues"].items()},
        "groups": {name: _only(account, entry) for name, entry in status["groups"].items()},
        "profiles": {name: _only("jobs peak_bytes duration_s cpu_s", entry["profile"])
                     for name, entry in status["handlers"].items() if entry["profile"]},
    }
