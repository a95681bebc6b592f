"""Loads that take much memory at once, for any way of running a pool."""
import fcntl
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import wait_until

MIB = 1 << 20
Queue = Callable[..., str]  # runs `queue WORDS` with the keyword `stdin`, and returns its output


def handlers(folder: Path) -> str:
    """`grow` takes as many MiB as its payload says. A large job first waits for a lock on the file `gate`."""
    grow = f"""
        $mib = <STDIN>;
        if ($mib > 1) {{ open NOTE, ">{folder}/at-gate-$$"; open GATE, "{folder}/gate"; flock GATE, 1 }}
        vec($held, $mib << 20, 8) = 1;
        select undef, undef, undef, 0.3;"""
    return f"""
        [handlers.grow]
        command = {json.dumps(["perl", "-e", grow])}
        max_attempts = 1
        [handlers.sink]
        command = "cat >/dev/null; sleep 1"
        max_attempts = 1
    """


def push(queue: Queue, handler: str, payloads: list[Any]) -> list[str]:
    lines = "".join(json.dumps({"handler": handler, "payload": payload}) + "\n" for payload in payloads)
    return queue("push", "--jsonl", "-", stdin=lines).split()


def wait_drained(queue: Queue) -> Any:
    """Returns the counts of jobs by state."""
    return wait_until(lambda: json.loads(queue("status", "--json"))["jobs"],
                      lambda counts: counts["waiting"] + counts["running"] == 0, timeout=300)


def small_then_large(queue: Queue, folder: Path) -> list[Any]:
    """Sixteen jobs grow to 120 MiB at the same moment, in a pool of 16 that has learned small ones."""
    push(queue, "grow", [0] * 20)
    wait_drained(queue)
    with open(folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        ids = push(queue, "grow", [120] * 16)
        wait_until(lambda: len(list(folder.glob("at-gate-*"))), lambda started: started == 16)
    wait_drained(queue)
    return [job for job in json.loads(queue("jobs", "--limit", "1000", "--json")) if job["id"] in ids]
