"""Schedules, from a config and set at run time. tests/unit/schedules has the calendar and a model of the firings."""
import json
import signal
from datetime import datetime
from typing import Any

import pytest
from redis import ResponseError

from harness import EXEC, Site, wait_until
from web import Served

TICK = "[schedules.tick]\nevery = '200ms'\nhandler = 'job'\n"
YEARLY = "[schedules.rare]\ncron = '@yearly'\n"


def schedule(site: Site, name: str) -> Any:
    return next((each for each in site.json("schedule", "list") if each["name"] == name), None)


def wait_count(site: Site, name: str, outcome: str, count: int) -> Any:
    return wait_until(lambda: schedule(site, name), lambda each: each and each[outcome] >= count)


def firing_times(site: Site) -> list[int]:
    return [job["scheduled_at_ms"] for job in site.json("jobs", "--limit", 1000) if job["schedule"]]


def test_a_fleet_fires_once_each_time_through_the_loss_of_a_supervisor(site):
    site.configure(TICK + "overlap = true")
    first, _, _ = (site.work("--workers", 1) for _ in range(3))
    fired = wait_count(site, "tick", "fired", 3)["fired"]
    first.signal(signal.SIGKILL)
    wait_count(site, "tick", "fired", fired + 5)
    times = firing_times(site)
    assert times == sorted(set(times)) and all(time % 200 == 0 for time in times)


def test_a_firing_is_skipped_while_the_last_job_is_unfinished(site):
    site.configure(TICK + "payload = { gate = 'go' }")
    served = Served(site, "--workers", 2)
    held = wait_count(site, "tick", "skipped", 2)
    assert (held["fired"], held["skipping"]) == (1, True)
    assert held["last_id"] in site.run("schedule", "run", "tick", status=1).stderr
    assert held["last_id"] in site.run("status").stdout
    assert "schedule_skipping" in [finding["topic"] for finding in site.json("doctor")["findings"]]
    metrics = served.wait_metrics({'firings_total{outcome="fired"}': 1, "schedules": 1})
    assert metrics['schedule_skips_total{schedule="tick"}'] >= 2
    site.open_gate("go")
    wait_count(site, "tick", "fired", 2)


def test_once_makes_one_catch_up_and_ends_though_more_falls_due(site):
    site.configure()
    site.run("schedule", "set", "tick", "job", '{"sleep":0.5}', "--every", "100ms", "--overlap")
    wait_until(lambda: site.status()["schedules"]["late_ms"] > 400)
    site.drain()
    assert (site.status()["jobs"]["succeeded"], len(site.json("jobs"))) == (1, 1)


def test_a_schedule_stops_when_the_last_pool_has_dropped_it(site):
    site.configure(TICK, lease="1s")
    old, new = site.work(), site.work()
    site.configure(lease="1s")
    new.signal(signal.SIGHUP)
    new.wait_log("config reloaded")
    wait_count(site, "tick", "fired", schedule(site, "tick")["fired"] + 2)
    old.signal(signal.SIGHUP)
    wait_until(lambda: not site.json("schedule", "list"))
    times = firing_times(site)
    site.wait_heartbeats(3)
    assert firing_times(site) == times


def test_a_job_has_the_payload_the_push_options_and_the_time(site):
    site.configure(YEARLY + """handler = "show"
        payload = { big = 9007199254740993, list = [1.0, "ü"] }
        queue = "reports"
        group = "tenant:a"
        priority = -3
        cost = 2
        order = "books"
        expires = "1h"
        [handlers.show]
        command = ["sh", "-c", "echo $QUEUE_SCHEDULE $QUEUE_SCHEDULED_AT; cat"]
        """)
    id = site.json("schedule", "run", "rare")["id"]
    site.drain()
    job = site.job(id)
    name, time, payload = job["result"].split(maxsplit=2)
    assert [job[key] for key in ("queue", "group", "priority", "cost")] == ["reports", "tenant:a", -3, 2]
    assert (job["order"], job["expires_at_ms"] - job["scheduled_at_ms"]) == ("books", 3_600_000)
    assert (name, payload) == ("rare", '{"big":9007199254740993,"list":[1.0,"ü"]}')
    assert round(datetime.fromisoformat(time).timestamp() * 1000) == job["scheduled_at_ms"]


def test_a_warm_handler_reads_the_schedule_in_its_line(site):
    site.write("warm.py", """import json
for job in map(json.loads, open(3)):
    print(json.dumps({"id": job["id"], "ok": True, "result": job}), file=open(4, "w", closefd=False), flush=True)""")
    site.configure(YEARLY + "handler = 'warm'\n[handlers.warm]\ncommand = ['python3', 'warm.py']\nmode = 'warm'")
    id = site.json("schedule", "run", "rare")["id"]
    site.drain()
    line = json.loads(site.job(id)["result"])
    assert line["schedule"] == "rare" and line["scheduled_at"].endswith("Z")


def test_a_workflow_is_started_and_not_overlapped(site):
    site.configure(f"""
        [schedules.books]
        every = "200ms"
        workflow = "close"
        payload = {{ year = 2027 }}
        group = "tenant:a"
        [workflows.close]
        steps = [{{ name = "add", handler = "job" }}, {{ name = "wait", on = {{ go = "end" }} }},
                 {{ name = "end", end = true }}]
        [handlers.job]
        {EXEC}""")
    site.work()
    run = wait_count(site, "books", "skipped", 2)["last_id"]
    waiting = wait_until(lambda: site.json("workflow", "status", run), lambda each: each["status"] == "waiting")
    (job,) = site.json("jobs")
    assert (waiting["state"]["year"], job["schedule"], job["group"]) == (2027, "books", "tenant:a")
    site.run("workflow", "signal", run, "go")
    wait_count(site, "books", "fired", 2)
    site.run("schedule", "set", "more", "close", '{"year":1}', "--workflow", "--cron", "@yearly")
    assert site.json("workflow", "status", site.json("schedule", "run", "more")["id"])["workflow"] == "close"


def test_no_run_starts_while_the_last_is_compensating(site):
    site.configure(YEARLY + """workflow = "trip"
        [workflows.trip]
        steps = [{ name = "book", handler = "job", compensate = "undo" }, { name = "pay", handler = "fail" }]
        [handlers.fail]
        command = ["sh", "-c", "exit 65"]
        [handlers.undo]
        command = ["sh", "-c", "until test -e gates/go; do sleep 0.02; done"]
        """)
    site.work()
    run = site.json("schedule", "run", "rare")["id"]
    wait_until(lambda: site.json("workflow", "status", run)["status"] == "failed")
    assert run in site.run("schedule", "run", "rare", status=1).stderr
    site.open_gate("go")
    wait_until(lambda: site.run("schedule", "run", "rare", status=None).status == 0)


def test_a_firing_that_a_full_queue_refuses_is_told(site):
    site.configure(TICK + "queue = 'full'\noverlap = true\n[queues.full]\nmax_waiting = 1\nconcurrency_limit = 0")
    site.work().wait_log("firing failed")
    assert "max_waiting" in schedule(site, "tick")["error"]
    findings = json.loads(site.run("doctor", "--json", status=1).raw)["findings"]
    assert "schedule_failing" in [finding["topic"] for finding in findings]


def test_any_client_sets_and_removes_a_schedule(site):
    site.configure(YEARLY + "handler = 'job'")
    site.work()
    site.redis.fcall("queue_schedule_set", "acme", "job", '{"tag":1}', "every", "200ms", "group", "tenant:acme")
    assert site.job(site.wait_runs(2)[0].id)["group"] == "tenant:acme"
    site.redis.fcall("queue_schedule_set", "acme", "job", "", "cron", "30 2 * * *", "timezone", "Europe/Berlin")
    assert site.json("schedule", "next", "acme", "--from", "2027-03-28T00:00Z")[0] == "2027-03-28T01:00:00Z"
    for options, cause in [(["cron", "0 0 30 2 *"], "never fires"), (["every", "1s", "at", "1900000000"], "fixed time"),
                           (["cron", "@daily", "timezone", "Europe/Berln"], "no time zone"), ([], "cron or every"),
                           (["every", "1s", "unique_for", "1s"], "unique"), (["every", "1ms"], "at least"),
                           (["every", "1s", "workflow", "true"], "no config with a workflow")]:
        with pytest.raises(ResponseError, match=f"QUEUE_INPUT .*{cause}"):
            site.redis.fcall("queue_schedule_set", "acme", "job", "", *options)
    assert "config" in site.run("schedule", "remove", "rare", status=2).stderr
    assert [site.redis.fcall("queue_schedule_remove", "acme") for _ in range(2)] == [1, 0]
    site.run("schedule", "remove", "acme", status=1)
    assert [each["name"] for each in site.json("schedule", "list")] == ["rare"]


@pytest.mark.parametrize("lines, cause", [
    ("cron = '61 * * * *'", 'cron: the minute field has "61"'),
    ("cron = '0 0 * * funday'", "day of the week"),
    ("cron = '* * * * * *'", "has 6 fields"),
    ("cron = '0 0 30 2 *'", "never fires"),
    ("cron = '@daily'\ntimezone = 'Mars/Olympus'", 'unknown time zone "Mars/Olympus"'),
    ("cron = '@daily'\nevery = '1h'", "not both"),
    ("every = '1ms'", "at least 100ms"),
    ("every = '1h'\ntimezon = 'UTC'", 'did you mean "timezone"'),
    ("every = '1h'\npriority = 1000", "priority"),
    ("every = '1h'\nexpires = '2030-01-01T00:00Z'", "give a duration"),
    ("every = '1h'\nat = 1900000000", 'unknown key "at"'),
])
def test_check_names_what_is_wrong(site, lines, cause):
    site.configure(f"[schedules.s]\nhandler = 'job'\n{lines}", private=True)
    assert cause in site.run("check", status=2).stderr


def test_a_firing_that_replaces_a_debounced_payload_has_fired(site):
    site.configure()
    id = site.push("edit", debounce="k", delay="1h")
    site.run("schedule", "set", "rare", "job", "firing", "--cron", "@yearly", "--debounce", "k", "--delay", "1h")
    assert site.json("schedule", "run", "rare")["id"] == id
    rare = schedule(site, "rare")
    assert (rare["fired"], rare["skipped"], rare["last_id"], site.job(id)["payload"]) == (1, 0, id, "firing")


@pytest.mark.parametrize("target, cancel", [
    ("handler = 'slow'", ["cancel"]), ("workflow = 'step'", ["workflow", "cancel"]),
    ("workflow = 'undone'", None), ("workflow = 'parent'\npayload = { kids = [{}] }", None)])
def test_a_firing_is_unfinished_while_anything_of_it_runs(site, target, cancel):
    site.configure(YEARLY + target + """
        [handlers.slow]
        command = ["sh", "-c", "trap '' TERM; touch deaf; until [ -e gates/go ]; do sleep 0.01; done"]
        [handlers.good]
        command = ["true"]
        [handlers.bad]
        command = ["sh", "-c", "exit 65"]
        [workflows.step]
        steps = [{ name = "a", handler = "slow" }]
        [workflows.undone]
        steps = [{ name = "a", handler = "good", compensate = "slow" }, { name = "b", handler = "bad" }]
        [workflows.parent]
        steps = [{ name = "a", start_workflows = "kids", workflow = "undone" }]""")
    site.work("--workers", 2)
    id = site.json("schedule", "run", "rare")["id"]
    wait_until((site.folder / "deaf").exists)
    if cancel:
        site.run(*cancel, id)
    assert id in site.run("schedule", "run", "rare", status=1).stderr
    site.open_gate("go")
    wait_until(lambda: site.run("schedule", "run", "rare", status=None).status == 0)
