"""Warm handlers that are written with the libraries in clients/."""
import json
import shutil
import subprocess
import sys

import pytest

import libraries
from harness import wait_until

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
COMMANDS = {kind: [sys.executable, "scripted.py", kind] for kind in ("plain", "threads", "async")} | {
    "node": ["node", "scripted.mjs"]}
FAILURES = {"fail": "no luck", "fail deep": "deep", "escape": "", "put off badly": "a put-off takes seconds",
            "count badly": "tokens must be", "return no JSON": "serializ", "return NaN": "JSON", "exit": "enough"}


@pytest.fixture
def scripted(site):
    shutil.copytree(libraries.PROGRAMS, site.folder, dirs_exist_ok=True)
    libraries.provide(site)


@pytest.mark.parametrize("kind", COMMANDS)
def test_one_process_maps_every_outcome(site, scripted, kind):
    site.configure(f"""
        [groups.metered]
        token_rate = "1000/1h"

        [handlers.job]
        command = {json.dumps(COMMANDS[kind])}
        mode = "warm"
        concurrency = {1 if kind == "plain" else 4}
        backoff = "1h"
    """)
    supervisor = site.work("--workers", 1, "--log-level", "debug")
    held = site.push({"do": "hold"})
    wait_until(lambda: site.job(held)["progress"] == {"page": 3})
    if kind == "plain":
        site.write("gate")

    text = "é\n\u2028三😀" * 50_000
    *failed, dead, put_off, good = site.push_many([
        *({"payload": {"do": what}} for what in [*FAILURES, "give up"]),
        {"payload": {"do": "put off"}, "concurrency_group": "provider"},
        {"payload": {"do": "echo", "text": text}, "group": "metered", "tokens": 100, "traceparent": TRACE}])
    site.wait_counts(waiting=0, running=int(kind != "plain"))
    jobs = {job["id"]: job for job in site.json("jobs")}
    assert json.loads(site.job(good)["result"]) == [text, 1, 20, "metered", TRACE]
    for id, cause in zip(failed, FAILURES.values()):
        assert (jobs[id]["state"], jobs[id]["attempts"]) == ("delayed", 1) and cause in jobs[id]["error"]
    assert any("Error: deep" in each["cause"] for each in site.json("jobs", "--state", "delayed", "--by", "error"))
    assert jobs[dead]["state"] == "dead" and "no such document" in jobs[dead]["error"]
    later = site.job(put_off)
    assert (later["attempts"], later["error"]) == (0, "rate limited") and later["due_in_ms"] > 3_500_000
    groups = site.status()["groups"]
    assert groups["provider"]["paused"] and groups["metered"]["token_rate"]["used"] == 7

    site.write("gate")
    site.wait_state(held, "succeeded")
    supervisor.stop()
    assert any(dead in line and "doing give up" in line for line in supervisor.log().splitlines())
    assert supervisor.log().count("warm handler started") == 1


def test_a_forked_child_that_exits_answers_nothing(site, scripted):
    site.configure(f'[handlers.job]\ncommand = {json.dumps(COMMANDS["plain"])}\nmode = "warm"\nmax_attempts = 1')
    site.push_many([{"payload": {"do": "fork"}}] * 2)
    site.drain("--workers", 1)
    assert site.status()["jobs"]["succeeded"] == 2


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_process_answers_what_it_has_and_exits_at_end_of_file(site, scripted, kind):
    line = {"id": "7", "attempt": 1, "max_attempts": 1, "queue": "q", "handler": "job", "payload": {"do": "echo"}}
    for sent, answers in ((" ", 0), (f" {json.dumps(line)}\n", 1)):
        said = subprocess.check_output(["sh", "-c", 'exec "$@" 3<&0 4>&1', "sh", *COMMANDS[kind]], input=sent,
                                       cwd=site.folder, env=site.env, text=True, timeout=30)
        assert said.count('"ok":true') == answers


@pytest.mark.parametrize("kind", ["plain", "threads", "async"])
def test_a_payload_that_python_refuses_fails_alone(site, scripted, kind):
    payloads = ["1" * 5000, "[" * 100_000 + "]" * 100_000, '{"do":"echo"}']
    sent = "".join(f'{{"id":"{id}","attempt":1,"max_attempts":1,"queue":"q","handler":"job","payload":{payload}}}\n'
                   for id, payload in enumerate(payloads))
    said = subprocess.check_output(["sh", "-c", 'exec "$@" 3<&0 4>&1', "sh", *COMMANDS[kind]], input=" " + sent,
                                   cwd=site.folder, env=site.env, text=True, timeout=60)
    replies = {reply["id"]: reply["ok"] for reply in map(json.loads, said.splitlines()) if "ok" in reply}
    assert replies == {"0": False, "1": False, "2": True}


@pytest.mark.parametrize("kind", ["plain", "async", "node"])
def test_a_process_with_no_worker_says_how_to_run_it(site, scripted, kind):
    done = subprocess.run(COMMANDS[kind], cwd=site.folder, env=site.env, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and 'mode = "warm"' in done.stderr
