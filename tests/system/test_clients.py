"""The libraries in clients/ as producers, through each Redis client that they take."""
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from datetime import datetime, timedelta, timezone

import pytest
from queue_client import AsyncClient, NewJob

from harness import wait_until
from harness.site import PROJECT
from libraries import CLIENTS, PINNED_MODULES, Raised

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
CONFIG = """
    [plans.pro]
    concurrency_limit = 10

    [handlers.echo]
    command = ["cat"]

    [handlers.refuse]
    command = "echo no such document >&2; exit 65"

    [workflows.review]
    steps = [{ name = "ask", on = { approve = "publish", reject = "bin" } },
             { name = "publish", handler = "echo", end = true }, { name = "bin", handler = "refuse" }]
"""


@pytest.fixture(params=CLIENTS)
def client(request, site):
    site.configure(CONFIG, namespace="shop")
    library = CLIENTS[request.param](site.redis.url, "shop")
    yield library
    library.close()


def refusal(pattern, call, *arguments, **options):
    with pytest.raises(Raised, match=pattern) as raised:
        call(*arguments, **options)
    return raised.value.details


# One test for each client, since starting one takes longer than any of the parts.
def test_a_client_does_all_that_the_manual_says(site, client):
    refusal("^QueueError: .*Run `queue status`", client.push, "echo")
    site.work("--workers", 1, "--queue", "default")
    for part in (every_option, many_jobs, results, runs, limits, schedules):
        part(site, client)


def every_option(site, client):
    at = datetime(2131, 3, 28, 9, 0, 0, 250_000, timezone(timedelta(hours=2)))
    first = {"queue": "idle", "group": "tenant:é", "concurrency_group": "openai", "limit": 2, "cost": 0, "tokens": 9,
             "memory": "1MiB", "priority": -3, "at": at, "expires": at + timedelta(days=1), "order": "doc:7",
             "unique": "once", "unique_for": 0.5, "traceparent": TRACE}
    second = {"debounce": "doc:8", "delay": timedelta(hours=1), "max_delay": "2h", "group": None}
    known = refusal_text(site).rpartition("there are: ")[2].split(", ")
    assert {*first, *second} == set(known) == {field.name for field in fields(NewJob)} - {"handler", "payload"}

    id = client.push("echo", {"doc": "三"}, **first)
    assert client.push("echo", "another", **first) == id
    job, shown = client.job(id), site.job(id)
    assert job | {"due_in_ms": 0} == shown | {"payload": '{"doc":"三"}'.encode(), "due_in_ms": 0}
    as_given = ["queue", "group", "concurrency_group", "limit", "cost", "tokens", "priority", "order", "traceparent"]
    assert [job[name] for name in as_given] == [first[name] for name in as_given]
    at_ms = at.timestamp() * 1000
    assert (job["memory_bytes"], job["at_ms"], job["expires_at_ms"]) == (1 << 20, at_ms, at_ms + 86_400_000)

    job = client.job(client.push("echo", 1, **second))
    assert (job["debounce"], job["max_delay_ms"], job["group"]) == ("doc:8", 7_200_000, None)
    assert job["due_in_ms"] == pytest.approx(3_600_000, abs=60_000)
    refusal("^InputError: cost must be a whole number", client.push, "echo", 1, cost=1.5)


def refusal_text(site):
    with pytest.raises(Exception, match="there are: ") as raised:
        site.redis.fcall("queue_push", "echo", "", "?", "", namespace="shop")
    return str(raised.value)


def many_jobs(site, client):
    assert client.push_many([]) == []
    client.set_limits(queue="bulk", max_waiting=451)
    jobs = [NewJob("echo", number, queue="bulk") for number in range(450)]
    ids = client.push_many(jobs)
    assert ids == sorted(set(ids)) and client.job(ids[449])["payload"] == b"449"
    details = refusal("^PushManyError: 1 of 450 jobs were pushed; at index 1: .*is full", client.push_many, jobs)
    assert details["ids"][1:] == [None] * 449 and details["cause"] == "FullError"
    assert client.job(details["ids"][0])["payload"] == b"0"
    refusal("^FullError", client.push, "echo", 1, queue="bulk")


def results(site, client):
    for payload in ({"text": "één\n"}, "text", 0, None):
        assert client.result(client.push("echo", payload)) == payload
    assert client.result(client.push("echo")) is None
    every_byte = bytes(range(256)) * 100
    assert client.result(client.push("echo", every_byte), raw=True) == every_byte
    dead = refusal("(?s)^JobFailed: .* is dead: .*no such document", client.result, client.push("refuse"))["job"]
    assert dead["history"] == site.job(dead["id"])["history"]

    id = client.push("echo", 1, queue="idle")
    refusal("^WaitTimeout: .* after 0.02 s", client.result, id, timeout=0.02)
    site.run("cancel", id)
    refusal("^JobFailed: .* is cancelled", client.result, id)
    refusal(r"^InputError: there is no job.*\[retention\]", client.result, "0" * 28)


def runs(site, client):
    def asking():
        id = client.start("review", {"doc": 7}, group="tenant:acme", priority=5, traceparent=TRACE)
        wait_until(lambda: client.run(id)["status"] == "waiting")
        return id

    approved, rejected = asking(), asking()
    assert client.run(approved) == {"id": approved, "workflow": "review", "status": "waiting", "step": "ask",
                                    "state": {"doc": 7}, "error": None}
    refusal("^WaitTimeout", client.run_result, approved, timeout=0)
    refusal('^InputError: .*not "publish"', client.signal, approved, "approve", None, step="publish")
    client.signal(approved, "approve", {"by": "ada"}, step="ask")
    client.signal(rejected, "reject")
    assert client.run_result(approved) == {"doc": 7, "by": "ada"}
    (job,) = site.json("jobs", "--run", approved)
    assert (job["group"], job["priority"], job["traceparent"]) == ("tenant:acme", 5, TRACE)
    assert refusal("(?s)^RunFailed: .*no such document", client.run_result, rejected)["run"]["step"] == "bin"
    assert len({client.start("review", None, idempotency_key="doc:7") for _ in range(2)}) == 1


def limits(site, client):
    acme = {"group": "tenant:acme"}
    assert client.set_plan("tenant:acme", "pro") == {"plan": "pro"}
    assert {"key": "concurrency_limit", "value": "10", "source": "plans.pro"} in \
        site.json("limit", "--group", "tenant:acme")["in_force"]
    refusal("^InputError: .*gold", client.set_plan, "tenant:acme", "gold")
    given = {"concurrency_limit": 0, "cost_budget": 50, "rate_limit": "5/1m", "token_rate": "9/1s", "weight": 3}
    texts = {name: str(value) for name, value in given.items()}
    assert client.set_limits(**acme, **given) == texts | {"plan": "pro"}
    assert client.set_plan("tenant:acme", None) == client.clear_limits(**acme, keys=[]) == texts
    assert client.clear_limits(**acme, keys=["cost_budget"]).keys() == texts.keys() - {"cost_budget"}
    assert client.clear_limits(**acme) == {}
    refusal("^InputError: give either", client.set_limits, **acme, queue="bulk")


def schedules(site, client):
    client.set_schedule("digest", NewJob("echo", {"to": 7}, group="tenant:acme"), cron="0 8 * * mon",
                        timezone="Asia/Tokyo", overlap=True)
    client.set_schedule("review", NewJob("review", {}), every=timedelta(days=7), workflow=True)
    digest, review = site.json("schedule", "list")
    assert (digest["handler"], digest["timezone"], digest["overlap"]) == ("echo", "Asia/Tokyo", True)
    assert (review["workflow"], review["every_ms"]) == ("review", 7 * 86_400_000)
    assert [client.remove_schedule("digest") for _ in range(2)] == [True, False]


def test_the_asyncio_client_refuses_a_blocking_redis_before_it_can_push(site):
    with pytest.raises(TypeError, match="redis.asyncio"):
        AsyncClient(site.redis.client)


def first_example(language, heading):
    text = (PROJECT / "docs/clients.md").read_text().partition(f"\n## {heading}\n")[2]
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)[0]


def test_the_installed_libraries_run_the_examples_of_the_manual(site):
    # A copy, since pip builds in the folder that it is given.
    clients = shutil.copytree(PROJECT / "clients", site.folder / "checkout")
    for command in ([sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-cache-dir",
                     "--target", "packages", clients / "python"],
                    ["npm", "install", "--install-links", "--offline", "--no-audit", "--no-fund", "--cache", "npm",
                     "--prefix", site.folder, clients / "node"]):
        subprocess.run(command, cwd=site.folder, check=True)
    shutil.rmtree(clients)
    assert (site.folder / "packages/queue_client/py.typed").exists()
    assert (site.folder / "node_modules/queue-client/types.d.ts").exists()

    (site.folder / "node_modules/ioredis").symlink_to(PINNED_MODULES / "ioredis")
    site.env |= {"PYTHONPATH": str(site.folder / "packages"), "QUEUE_REDIS_URL": site.redis.url}
    for language, suffix in (("python", "py"), ("js", "mjs")):
        site.write(f"words.{suffix}", first_example(language, "Handlers"))
        site.write(f"push.{suffix}", first_example(language, "Pushing"))
    site.configure(first_example("toml", "Handlers"))
    site.work("--workers", 1)
    for command in ([sys.executable, "push.py"], ["node", "push.mjs"]):
        assert subprocess.check_output(command, cwd=site.folder, env=site.env, text=True, timeout=60) == "3\n"
    assert site.run("run", "words-node", '{"text":"a b"}').stdout.strip() == '{"words":2}'
