"""A Sidekiq application's jobs, which wait in the store's own Redis, and so go back with it in a rollback."""
import contextlib
import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from redis import Redis, RedisError

from harness import Site

from .evidence import Evidence, Message
from .forgetting import START_LAG, made_at

SHARE = 0.1  # as many as that share of the other jobs
HELD_BATCH = 6.0  # seconds for which a fault may keep a pool from handing over a batch
HANDLER = f"""
[handlers.app]
command = ["/usr/bin/sidekiq", "-r", {json.dumps(str(Path(__file__).with_name("app.rb")))}]
framework = "sidekiq"
from = ["app"]
concurrency = 8
max_attempts = 100
backoff = "50ms"
jobs.ChaosJob.group = "customer:{{args.0}}"
"""


def enqueue(redis: Redis, count: int, dice: Random, evidence: Evidence) -> None:
    """Some are scheduled, and some fail once, so that Sidekiq retries them."""
    batch, pipeline, began = [], redis.pipeline(), time.monotonic()
    for _ in range(count):
        jid = f"{dice.getrandbits(96):024x}"
        text = json.dumps({"class": "ChaosJob", "queue": "app", "jid": jid, "retry": True,
                           "args": [dice.randrange(50), dice.uniform(0, 0.02), dice.random() < 0.02]})
        if dice.random() < 0.1:
            pipeline.zadd("schedule", {text: time.time() + dice.uniform(0, 2)})
        else:
            pipeline.lpush("queue:app", text)
        batch.append(jid)
    with contextlib.suppress(RedisError):
        pipeline.execute()
        evidence.messages |= {jid: Message([(began, time.monotonic())]) for jid in batch}


def left_with_sidekiq(site: Site) -> list[str]:
    client = site.redis.client
    return [f"Sidekiq's key {key}" for key in ("queue:app", "schedule", "retry", *client.keys("queue-holding:*"))
            if client.exists(key)]


def read_messages(site: Site, evidence: Evidence) -> None:
    """Also takes their jobs out of the evidence's counts, which the other checks hold against other handlers' runs."""
    for line in (site.folder / "framework-journal").read_text().splitlines():
        jid, at, outcome = line.split()
        if message := evidence.messages.get(jid):
            message.succeeded |= outcome == "succeeded"
            message.written_between += [(float(at), float(at) + START_LAG)] * (outcome == "failed")
    jobs = site.json("jobs", "--handler", "app", "--limit", 10**9)
    for state, count in Counter(job["state"] for job in jobs).items():
        evidence.counts[state] -= count
    pipeline = site.redis.client.pipeline(transaction=False)
    for job in jobs:
        pipeline.execute_command("FCALL", "queue_job", 1, "{queue}", job["id"])
    for job, fields in zip(jobs, pipeline.execute()):
        payload = json.loads(fields[fields.index("payload") + 1])
        if message := evidence.messages.get(payload["jid"]):
            message.first_jobs += [job["id"]] * ("retry_count" not in payload)
            message.was_killed_too_often |= job["state"] == "dead" and "died under it" in job["error"]


def messages_hold(evidence: Evidence) -> Iterator[str]:
    for jid, message in evidence.messages.items():
        went_with_a_rollback = any(began <= rollback.ended and rollback.began <= ended
                                   for began, ended in message.written_between for rollback in evidence.rollbacks)
        if not (message.succeeded or message.was_killed_too_often or went_with_a_rollback):
            yield f"message lost: Sidekiq's job {jid} never succeeded; the store had it as {message.first_jobs}"
        # A pool may hand over a batch that it fetched before a rollback, which has put it back on the list.
        after_a_rollback = any(rollback.began < made_at(id) < rollback.ended + HELD_BATCH
                               for rollback in evidence.rollbacks for id in message.first_jobs)
        if len(message.first_jobs) > 1 + after_a_rollback:
            yield f"moved twice: Sidekiq's job {jid} became {message.first_jobs}"
