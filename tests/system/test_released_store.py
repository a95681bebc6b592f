"""A store that release 0.1.0 wrote opens whole, and its jobs and runs carry on. released_store/make.py made it."""
import base64
import copy
import json
from signal import SIGHUP

import pytest

from faults import outcome
from flows import EACH
from harness import RedisServer, peak_concurrency, wait_until
from released_store import BINARY, CONFIG, DUMP, LARGE, MANIFEST, shown
from released_store.pool import load_old_library

THEN = json.loads(MANIFEST.read_text())
JOB = {name: job["id"] for name, job in THEN["jobs"].items()}
RUN = {name: run["id"] for name, run in THEN["runs"].items()}


@pytest.fixture(autouse=True)
def released_store(site, flows):
    dump = site.write("released/dump.rdb", DUMP.read_bytes())
    site.redis = RedisServer(site.folder / "redis", "--dir", str(dump.parent))
    flows.configure(CONFIG)


def starts(site, *names):
    runs = {run.id: run for run in site.runs()}
    return [runs[JOB[name]] for name in names]


def test_it_is_shown_as_that_release_showed_it(site):
    expected = copy.deepcopy(THEN)
    expected["counts"]["failed"] = 0
    for due_since in "failed", "put off":
        expected["jobs"][due_since]["state"] = "waiting"
        expected["counts"]["delayed"] -= 1
        expected["counts"]["waiting"] += 1
        expected["queues"]["default"]["waiting"] += 1
    now = shown(site, JOB, RUN)
    assert now["runs"]["in a handler"]["budget"].pop("deadline")["limit"] == 36000 * 86_400_000
    assert now == expected


def test_its_jobs_are_found_by_selectors_and_by_their_ends(site):
    jobs = site.json("jobs")
    assert {job["id"] for job in jobs} >= set(JOB.values())
    for key in "handler", "group":
        for value in {job[key] for job in jobs} - {None}:
            assert [job["id"] for job in site.json("jobs", f"--{key}", value)] == [
                job["id"] for job in jobs if job[key] == value]
    for state in "succeeded", "dead", "cancelled":
        ends = [job["ended_at_ms"] for job in site.json("jobs", "--state", state, "--newest")]
        assert ends == sorted((job["ended_at_ms"] for job in jobs if job["state"] == state), reverse=True) != []
    assert site.status()["dead_bytes"] > 0
    site.run("purge", "--state", "all", "--yes")
    assert site.status()["dead_bytes"] == 0 and site.redis.call("KEYS", "{queue}:index:*") == []


def test_its_runs_are_found_by_status_and_workflow(flows):
    for flag, key in ("--status", "status"), ("--workflow", "workflow"):
        for value in {run[key] for run in THEN["runs"].values()}:
            assert flows.listed(flag, value) == [run for run in flows.listed() if run[key] == value] != []


def test_its_runs_keep_their_definition_when_the_config_gains_keys_for_failure(site, flows):
    flows.configure(CONFIG.replace(EACH, EACH + ', max_failures = 9, errors = "bad", compensate = "first"')
                    .replace("[workflows.kid]", '[workflows.kid]\non_failure = "first"')
                    .replace(" and not is_open('go')", ""))
    site.open_gate("go")
    flows.run("retry", RUN["failed"], "--latest")
    supervisor = site.work("--workers", 4)
    run = flows.wait(RUN["failed"], "failed")
    assert (run["cause"], run["on_failure_job"], run["compensation"]) == ("dead_job", None, None)
    supervisor.wait_log(f"run failed run={run['id']}")
    assert flows.wait(RUN["not begun"])["state"] == {"items": [6], "out": [12]}


def test_a_lane_keeps_its_order_and_payloads_their_bytes(site):
    site.drain("--workers", 1, "--queue", "line")
    assert [run.tag for run in site.runs()] == ["urgent", 0, 1, 2, 3, 4]
    for name in "binary", "binary result":
        assert base64.b64decode(site.job(JOB[name])["result_base64"]) == BINARY
    for name in "large", "large result":
        assert site.job(JOB[name])["result"].encode() == LARGE


def test_jobs_that_were_cut_short_or_are_due_run_with_their_attempts(site):
    site.open_gate("go")
    site.work("--workers", 4)
    attempts_and_interruptions = {"running": (1, 1), "running warm": (1, 1), "behind its tenant": (1, 0),
                                  "two deaths": (1, 2), "failed": (2, 0), "put off": (1, 0)}
    assert {name: outcome(site, JOB[name]) for name in attempts_and_interruptions} == attempts_and_interruptions
    first, second = starts(site, "running", "behind its tenant")
    assert first.ended <= second.started
    wait_until(site.status, lambda status: not any(queue["running"] or queue["cost_units"]
                                                   for queue in status["queues"].values()))
    assert site.job(JOB["cancelled as it ran"])["state"] == "cancelled"
    assert JOB["cancelled as it ran"] not in {run.id for run in site.runs()}


def test_a_reservation_keeps_a_cheaper_job_behind_it(site):
    site.open_gate("go")
    site.work("--workers", 4, "--queue", "default")
    costs = {JOB[name]: THEN["jobs"][name]["cost"] for name in ("holds budget", "reserved", "behind the reservation")}
    for id in costs:
        site.wait_state(id, "succeeded")
    reserved, behind = starts(site, "reserved", "behind the reservation")
    assert reserved.ended <= behind.started
    assert peak_concurrency(site.runs(), lambda run: costs.get(run.id, 0)) <= 10


def test_delays_pauses_and_rate_windows_hold_until_they_are_lifted(site):
    site.open_gate("go")
    pool = site.work("--workers", 2)
    site.overtake()
    reasons = {"delayed": "delayed", "failed for long": "delayed", "put off for long": "delayed",
               "in a paused queue": "paused", "in a paused group": "paused",
               "over the rate": "rate_limit", "over the token rate": "rate_limit"}
    assert {name: site.json("why", JOB[name])["reason"] for name in reasons} == reasons
    site.wait_reason(site.push(handler="refused"), "paused")

    site.run("resume", "--queue", "paused")
    site.run("resume", "--group", "resting")
    site.configure(CONFIG.replace('"2/', '"3/').replace('"100/', '"141/'))
    pool.signal(SIGHUP)
    for name in "in a paused queue", "in a paused group", "over the rate", "over the token rate":
        site.wait_state(JOB[name], "succeeded")
    site.wait_reason(site.push(group="starts"), "rate_limit")


def test_keys_are_still_taken_and_records_are_kept(site, flows):
    site.drain("--workers", 1, "--queue", "line")  # a pool expires whatever is due
    assert site.push(unique="held") == JOB["in a paused queue"]
    assert site.push(unique="kept") == JOB["succeeded"]
    assert flows.start({}, "--idempotency-key", "once", name="ask") == RUN["awaits an event"]
    now = shown(site, JOB, RUN)
    for part, name in (("jobs", "succeeded"), ("jobs", "cancelled"), ("jobs", "dead"), ("runs", "succeeded"),
                       ("runs", "cancelled"), ("runs", "failed")):
        assert now[part][name] == THEN[part][name]
    site.run("retry", JOB["dead"])
    assert site.job(JOB["dead"])["state"] == "waiting"


def test_a_move_whose_large_state_was_half_stored_is_made_anew(site, flows):
    id, text = RUN["awaits an event"], "x" * 600_000
    load_old_library(site.redis)
    site.redis.fcall("queue_signal", id, "approve", json.dumps({"text": text}))
    version = json.loads(site.redis.fcall("queue_run_take", id)[1])["version"]
    site.redis.fcall("queue_run_draft", id, version, 700_000, "the end of a longer state")
    site.work("--workers", 1)
    assert wait_until(lambda: flows.status(id)["state"].get("text")) == text


def test_runs_go_on_from_each_kind_of_step_and_repeat_nothing_that_was_done(site, flows):
    site.open_gate("go")
    site.work("--workers", 2)
    flows.run("retry", RUN["failed"])
    flows.run("signal", RUN["awaits an event"], "approve")
    final_states = {
        "not begun": {"items": [6], "out": [12]},
        "in a handler": {"first": True, "slow": True},
        "in a fan-out": {"items": [3, 0, 4], "out": [6, 0, 8]},
        "awaits children": {"kids": [{"items": [5]}, {"items": [0]}],
                            "out": [{"items": [5], "out": [10]}, {"items": [0], "out": [0]}]},
        "awaits an event": {"n": 1, "first": True},
        "has a signal": {"slow": True, "by": "Ada", "first": True},
        "failed": {"items": [2, -1], "out": [4, -2]},
    }
    assert {name: flows.wait(RUN[name])["state"] for name in final_states} == final_states
    counts = flows.starts()
    assert (counts["first"], counts["slow"], counts["each"]) == (2, 2, 4)
