"""Pushes jobs and starts workflows in step with the faults, and reads their outcomes."""
import contextlib
import json
import math
import time
from collections.abc import Callable, Iterable
from itertools import count, islice
from random import Random
from typing import Any

from redis import Redis, RedisError

from harness import Site
from harness.network import Network

from . import framework
from .evidence import Evidence, Record
from .run_time_limits import Changer
from .timing import slow_ordered_job, with_timing
from .workload import FATES, Size, ordinary_job, slow_job

SLOW_JOBS_AHEAD = 6


def read_fields(redis: Redis, function: str, ids: Iterable[str]) -> dict[str, dict[str, str]]:
    """Leaves out what the store does not have."""
    wanted = list(ids)
    found = {}
    for first in range(0, len(wanted), 500):
        pipeline, page = redis.pipeline(transaction=False), wanted[first:first + 500]
        for id in page:
            pipeline.execute_command("FCALL", function, 1, "{queue}", id)
        for id, flat in zip(page, pipeline.execute(raise_on_error=False)):
            if isinstance(flat, list):
                found[id] = dict(zip(flat[::2], flat[1::2]))
    return found


def read_records(redis: Redis, ids: Iterable[str]) -> dict[str, Record]:
    return {id: Record(job["state"], job.get("result") or "", job.get("error") or "", int(job["attempts"]),
                       int(job["interruptions"]))
            for id, job in read_fields(redis, "queue_job", ids).items()}


class Producer:
    def __init__(self, seed: int, evidence: Evidence, site: Site, size: Size) -> None:
        self.size = size
        self.dice = Random(f"{seed} jobs")
        self.messages_dice = Random(f"{seed} messages")
        self.evidence = evidence
        self.site = site
        self.network = Network(site.redis)
        self.redis = Redis.from_url(self.network.url, decode_responses=True)
        self.changer = Changer(seed, evidence, site, self.network.url)
        self.serials = count()
        self.slow_jobs = 0

    def feed(self, faults_are_over: Callable[[], bool]) -> None:
        jobs, faults = self.size.jobs, self.size.faults
        while not faults_are_over() or len(self.evidence.accepted) < jobs:
            so_far = faults if faults_are_over() else len(self.evidence.faults)
            batch = [slow_job(next(self.serials), self.dice) for _ in range(self.slow_jobs, so_far + SLOW_JOBS_AHEAD)]
            self.slow_jobs += len(batch)
            batch += [slow_ordered_job(next(self.serials), self.dice) for _ in batch]
            due = min(jobs, jobs * (so_far + 1) // faults) - len(self.evidence.accepted)
            batch += [with_timing(ordinary_job(next(self.serials), self.size.tenants, self.dice), self.dice)
                      for _ in range(min(due, jobs // faults // 2 + 1))]
            self.changer.change_if_due()
            self.push(batch + self.changer.burst(self.serials))
            framework.enqueue(self.redis, math.ceil(len(batch) * framework.SHARE), self.messages_dice, self.evidence)
            self.start_workflows()
            self.sample_outcomes()
            time.sleep(0.2)

    def push(self, jobs: list[dict[str, Any]]) -> None:
        """One whose id is not printed may have been pushed or not, and is never sent again."""
        if not jobs:
            return
        self.evidence.doomed |= {job["payload"]["serial"] for job in jobs if job["payload"].get("doomed")}
        self.evidence.timed |= {job["payload"]["serial"]: job for job in jobs
                                if job.keys() & {"order", "debounce", "expires"}}
        sent = time.monotonic()
        said = self.site.run("push", "--jsonl", "-", "--redis", self.network.url,
                             stdin="\n".join(map(json.dumps, jobs)), status=None)
        if said.status not in (0, 3):
            self.evidence.mishaps.append(f"push exited with {said.status}: {said.stderr}")
        self.evidence.pushed_between |= {job["payload"]["serial"]: (sent, time.monotonic()) for job in jobs}
        self.evidence.accepted.update(zip((job["payload"]["serial"] for job in jobs), said.stdout.split()))

    def push_lasting_job(self) -> str:
        """It goes ahead of the other slow ones, and does not end unless it starts after the calm."""
        serial = next(self.serials)
        self.push([{"handler": "slow", "priority": 1, "payload": {"serial": serial, "sleep": 3600}}])
        return self.evidence.accepted[serial]

    def start_run(self, workflow: str, state: dict[str, object], number: int) -> str:
        """Repeats the start until it is acknowledged, which its key makes safe."""
        while True:
            said = self.site.run("workflow", "start", workflow, json.dumps(state), "--idempotency-key", number,
                                 "--redis", self.network.url, status=None)
            assert said.status in (0, 3), said.stderr
            if said.status == 0:
                return said.stdout.strip()
            time.sleep(0.2)

    def start_workflows(self) -> None:
        due = self.size.workflows * min(len(self.evidence.accepted), self.size.jobs) // self.size.jobs
        while (number := len(self.evidence.workflows)) < due:
            items, fate = number % 7, list(FATES)[number % len(FATES)]
            self.evidence.workflows[self.start_run("sum", {"count": items}, number)] = items
            order = {"fate": fate, "paid": 0, "pages": ["clear", "blurred"]}
            self.evidence.orders[self.start_run("order", order, number)] = fate

    def sample_outcomes(self) -> None:
        """Of the latest jobs, which a host that is cut off or frozen may still report on."""
        latest = islice(reversed(self.evidence.accepted.values()), 300)
        now = time.monotonic()
        with contextlib.suppress(RedisError):
            for id, record in read_records(self.redis, set(latest) - self.evidence.first_seen.keys()).items():
                if record.state in ("succeeded", "dead"):
                    self.evidence.first_seen[id], self.evidence.first_seen_at[id] = record, now
