"""Makes the files of this folder. It needs a build of commit e9573cd, cc, and Redis 7.0, whose files later ones load:

    cd tests/system && QUEUE_BIN=/path/to/that/queue python3 -m released_store.make
"""
import gzip
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from flows import Flows
from harness import RedisServer, Site, Started, processes, wait_until
from harness.signals import freeze, kill_at_once

from . import AGES, BINARY, CONFIG, DUMP, LARGE, LIBRARY, MANIFEST, shown

HELD = {"gate": "go"}
# libfaketime does not work beside Redis's jemalloc.
YEARS_AGO = """
#include <sys/time.h>
#include <time.h>
int gettimeofday(struct timeval* now, void* zone) {
  struct timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  *now = (struct timeval){real.tv_sec - 3 * 365 * 86400, real.tv_nsec / 1000};
  return 0;
}
"""


def redis_of_years_ago(folder: Path) -> RedisServer:
    """So the store's leases and short delays have run out by any test's clock, and the tests open an aged store."""
    clock = str(folder / "clock.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", clock], input=YEARS_AGO, text=True, check=True)
    with mock.patch.dict(os.environ, LD_PRELOAD=clock):
        return RedisServer(folder / "redis")


def one_entry_a_line(manifest: dict[str, Any]) -> str:
    def lines(entries: dict[str, Any]) -> str:
        return ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())

    return "{" + ",\n".join(f'"{part}": {{\n{lines(entries)}\n}}' for part, entries in manifest.items()) + "}\n"


class Maker:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.flows = Flows(site)
        self.jobs: dict[str, str] = {}
        self.runs: dict[str, str] = {}
        site.redis = redis_of_years_ago(site.folder)
        site.configure(CONFIG, lease="10s")

    def push(self, name: str, script: Any = None, until: str = "", **options: Any) -> None:
        self.jobs[name] = self.site.push(script, **options)
        if until:
            wait_until(lambda: self.site.job(self.jobs[name]), lambda job: job["state"] == until)

    def push_bytes(self, name: str, payload: bytes, queue: str) -> None:
        self.jobs[name] = self.site.run("push", "cat", "-", "--queue", queue, stdin=payload).stdout.strip()

    def start(self, name: str, workflow: str, state: Any = None, *flags: str) -> str:
        self.runs[name] = self.flows.start(state, *flags, name=workflow)
        return self.runs[name]

    def two_deaths(self) -> None:
        self.push("two deaths", {"gate": "go", "sleep": 0.2}, queue="deadly")
        for starts in 1, 2:
            pool = self.site.work("--workers", 1)
            self.site.wait_runs(starts)
            kill_at_once(freeze(pool))
            pool.wait()

    def ended_jobs(self) -> None:
        self.push("succeeded", {"result": "done"}, "succeeded", unique="kept", unique_for=AGES)
        self.push("dead", {"exit": 65, "stderr": "bad input"}, "dead")
        self.push("cancelled", until="delayed", delay=AGES)
        self.site.run("cancel", self.jobs["cancelled"])
        for name, payload in ("binary result", BINARY), ("large result", LARGE):
            self.push_bytes(name, payload, "default")
            self.site.wait_state(self.jobs[name], "succeeded")

    def waiting_jobs(self) -> None:
        """The pool does not serve the queue `line`."""
        for number in range(5):
            self.push(f"line {number}", {"tag": number}, queue="line")
        self.push("urgent", {"tag": "urgent"}, queue="line", priority=7)
        self.push_bytes("binary", BINARY, "line")
        self.push_bytes("large", LARGE, "line")
        self.push("delayed", delay=AGES)
        self.site.run("pause", "--queue", "paused")
        self.push("in a paused queue", queue="paused", unique="held", group="tenant:é", limit=2, cost=3, tokens=9,
                  priority=-5)
        self.site.run("pause", "--group", "resting", "--for", AGES)
        self.push("in a paused group", group="resting")

    def rate_windows(self) -> None:
        for number in range(2):
            self.push(f"start {number}", until="succeeded", group="starts")
        self.push("over the rate", group="starts")
        self.push("60 tokens", until="succeeded", group="tokens", tokens=60)
        self.push("over the token rate", group="tokens", tokens=41)

    def workflow_runs(self) -> None:
        flows = self.flows
        flows.wait(self.start("succeeded", "kid", {"items": [1]}))
        flows.wait(self.start("failed", "kid", {"items": [2, -1]}), "failed")
        flows.wait(self.start("cancelled", "ask"), "waiting")
        flows.run("cancel", self.runs["cancelled"])
        flows.wait(self.start("awaits an event", "ask", {"n": 1}, "--idempotency-key", "once"), "waiting")
        self.start("in a handler", "plain")
        self.start("in a fan-out", "kid", {"items": [3, 0, 4]})
        self.start("awaits children", "parent", {"kids": [{"items": [5]}, {"items": [0]}]})
        self.start("has a signal", "notify")
        flows.wait_starts(slow=2, each=8)
        flows.run("signal", self.runs["has a signal"], "approve", '{"by":"Ada"}')
        self.site.wait_counts(running=4)
        wait_until(lambda: len(flows.listed("--status", "succeeded")) == 2)

    def running_jobs(self) -> None:
        self.push("running", HELD, "running", group="tenant:a")
        self.push("behind its tenant", group="tenant:a")
        self.push("running warm", HELD, "running", handler="warm")
        self.push("cancelled as it ran", HELD, "running")
        self.push("holds budget", HELD, "running", handler="costly", group="tenant:b", cost=5)
        self.push("reserved", handler="costly", group="tenant:c", cost=8)
        self.site.wait_reason(self.jobs["reserved"], "group_budget")
        self.push("behind the reservation", handler="costly", group="tenant:d", cost=3)
        self.site.wait_reason(self.jobs["behind the reservation"], "group_budget")

    def jobs_to_come_back(self) -> None:
        self.push("failed for long", {"exit": 1}, "delayed", handler="patient")
        self.push("put off for long", {"reply": {"ok": False, "retry_after": AGES, "pause": True}}, "delayed",
                  handler="refused")
        self.push("failed", {"exit": 1, "attempts": 1}, "delayed")
        self.push("put off", {}, "delayed", handler="hesitant")

    def last_moments(self, pool: Started) -> None:
        """The pool is frozen until the store is saved and then killed, so it reports nothing more."""
        freeze(pool)
        self.site.run("cancel", self.jobs["cancelled as it ran"])
        self.runs["not begun"] = self.site.redis.fcall("queue_start", "kid", '{"items":[6]}')

    def make(self) -> None:
        self.two_deaths()
        pool = self.site.work("--workers", 10, "--queue", "default,paused")
        self.ended_jobs()
        self.waiting_jobs()
        self.rate_windows()
        self.workflow_runs()
        self.running_jobs()
        self.jobs_to_come_back()
        self.site.wait_heartbeats()  # which carry the profiles
        self.last_moments(pool)
        manifest = shown(self.site, self.jobs, self.runs)
        (library,) = self.site.redis.call("FUNCTION", "LIST", "WITHCODE")
        LIBRARY.write_bytes(gzip.compress(library[-1].encode(), mtime=0))
        self.site.redis.call("FUNCTION", "FLUSH")
        self.site.redis.call("SAVE")
        shutil.copy(self.site.redis.folder / "dump.rdb", DUMP)
        MANIFEST.write_text(one_entry_a_line(manifest))


if __name__ == "__main__":
    processes.adopt_orphans()
    with tempfile.TemporaryDirectory() as folder:
        try:
            Maker(Site(Path(folder))).make()
        finally:
            processes.end_descendants()
