"""--at, --expires, --debounce and --order, as docs/timing.md has them."""
import json
import os
import signal
import time
from datetime import datetime, timedelta, timezone

import pytest
from harness import EXEC, WARM, peak_concurrency, wait_until
from redis import ResponseError
from web import Served


def flags(options):
    return [word for key, value in options.items() for word in ("--" + key.replace("_", "-"), value)]


def fcall_push(site, options):
    return site.redis.call("FCALL", "queue_push", 1, "{queue}", "job", "", *(word for pair in options.items()
                                                                             for word in pair))


@pytest.mark.parametrize("options, shown", [
    ({"at": "2131-03-28T09:00:00+02:00", "expires": 5088121260, "order": "doc 7"},
     {"at_ms": 5088121200000, "expires_at_ms": 5088121260000, "order": "doc 7", "state": "delayed"}),
    ({"debounce": "doc 7", "delay": "1h", "max_delay": "2h"}, {"debounce": "doc 7", "max_delay_ms": 7200000})])
def test_each_way_of_pushing_takes_the_options_and_each_way_of_looking_shows_them(site, options, shown):
    site.configure()
    for id in (site.run("push", "job", *flags(options)).stdout.strip(), site.push(**options),
               fcall_push(site, options)):
        assert shown.items() <= site.job(id).items()
        flat = site.redis.call("FCALL", "queue_job", 1, "{queue}", id)
        assert {(key, str(value)) for key, value in shown.items()} <= set(zip(flat[::2], flat[1::2]))
        assert "doc 7" in site.run("job", id).stdout


def test_what_makes_no_sense_is_refused_everywhere_with_the_same_cause(site):
    site.configure()
    site.status()
    for options, cause in [
            ({"at": "2031-01-01T09:00:00"}, "lacks an offset"),
            ({"expires": "2031-01-01 09:00"}, "lacks an offset"),
            ({"at": 1900000000000}, "must be in seconds"),
            ({"at": 1900000000, "delay": "1s"}, "at or delay, not both"),
            ({"expires": "0s"}, "expire before it is due"),
            ({"expires": "1m", "delay": "1m"}, "expire before it is due"),
            ({"expires": "1m", "at": "2190-01-01T00:00:00Z"}, "expire before it is due"),
            ({"expires": 1900000000, "at": 1900000001}, "expire before it is due"),
            ({"debounce": "k"}, "needs a delay"),
            ({"debounce": "k", "at": 1900000000}, "debounce or at, not both"),
            ({"debounce": "k", "delay": 1, "unique": "k"}, "debounce or unique, not both"),
            ({"debounce": "k", "delay": 1, "order": "k"}, "debounce or order, not both"),
            ({"debounce": "k", "delay": 2, "max_delay": 1}, "at least the delay"),
            ({"delay": 1, "max_delay": 2}, "without a debounce key"),
            ({"order": "a\tb"}, "control character")]:
        assert cause in site.run("push", "job", *flags(options), status=2).stderr
        assert cause in site.run("push", "--jsonl", "-", stdin=json.dumps({"handler": "job", **options}),
                                 status=2).stderr
        with pytest.raises(ResponseError, match=f"QUEUE_INPUT .*{cause}"):
            fcall_push(site, options)
    assert site.json("jobs") == []


def test_a_duplicate_is_told(site):
    site.configure()
    for keyed in ["--unique", "k"], ["--debounce", "k", "--delay", "1h"]:
        first, again = site.run("push", "job", *keyed), site.run("push", "job", *keyed)
        assert (first.stderr, first.stdout) == ("", again.stdout) and "duplicate" in again.stderr
        assert site.json("push", "job", *keyed) == {"id": first.stdout.strip(), "duplicate": True}
    jobs = [{}, {"unique": "k"}, {}, *({"debounce": "new", "delay": 0, "payload": number} for number in range(3))]
    lines = "\n".join(json.dumps({"handler": "job", **job}) for job in jobs)
    told = [json.loads(line) for line in site.run("push", "--jsonl", "-", "--json", stdin=lines).stdout.splitlines()]
    assert [each["duplicate"] for each in told] == [False, True, False, False, True, True]
    assert site.job(told[3]["id"])["payload"] == "2"
    assert "4 duplicates of 6 lines" in site.run("push", "--jsonl", "-", stdin=lines).stderr


def test_an_idle_pool_starts_one_job_and_expires_another_when_their_times_come(site):
    site.configure()
    site.work("--workers", 1)
    site.run("pause", "--queue", "paused")
    site.push(at="2199-12-31T00:00:00Z")
    at = datetime.now(timezone(timedelta(hours=-3))) + timedelta(seconds=0.5)
    assert site.json("push", "job", "--at", at.isoformat(), "--wait")["state"] == "succeeded"
    assert site.runs()[0].started + time.time() - time.monotonic() >= at.timestamp()
    assert "expired" in site.run("push", "job", "--queue", "paused", "--expires", "300ms", "--wait", status=1).stderr


def test_an_expired_retry_keeps_its_last_error(site):
    site.configure(f"[handlers.job]\n{EXEC}\nbackoff = '1h'")
    site.work("--workers", 1)
    job = site.wait_state(site.push({"stderr": "no route", "exit": 1}, expires="4s"), "cancelled")
    assert job["attempts"] == 1 and job["error"].startswith("it expired") and "no route" in job["error"]


def test_order_holds_across_pools_handlers_failures_and_a_killed_worker(site):
    site.configure(f"[handlers.job]\n{EXEC}\nbackoff = '10ms'\n[handlers.warm]\n{WARM}\nbackoff = '10ms'\n"
                   "concurrency = 8\n[groups.'t:*']\nconcurrency_limit = 2")
    site.push({"tag": [0, -1], "gate": "never", "attempts": 1}, order="key 0")
    site.push_many({"handler": "warm" if number % 5 else "job", "order": f"key {number % 4}",
                    "group": f"t:{number % 3}", "queue": "ab"[number // 4 % 2], "priority": number % 7,
                    "payload": {"tag": [number % 4, number], "attempts": int(number % 11 == 1), "reply": {"ok": False}}}
                   for number in range(80))
    site.work("--workers", 2, "--queue", "a,default")
    site.work("--workers", 2, "--queue", "b")
    site.wait_counts(succeeded=60, waiting=20)
    (stuck,) = (run for run in site.runs() if run.tag[0] == 0)
    os.kill(stuck.pid, signal.SIGKILL)
    site.wait_counts(succeeded=81)
    for key in range(4):
        runs = [run for run in site.runs() if run.tag[0] == key and run.started != stuck.started]
        assert [run.tag for run in runs] == sorted(run.tag for run in runs) and peak_concurrency(runs) == 1


def test_a_key_that_a_dead_job_holds_is_shown_until_that_job_is_cancelled(site):
    site.configure()
    served = Served(site)
    dead, *behind = site.push_many([{"payload": {"exit": 65}, "order": "doc:7"}] + [{"order": "doc:7"}] * 40)
    served.wait_metrics({"stuck_order_keys": 1, 'waiting_by_reason{queue="default",reason="order"}': 40})
    why = site.wait_reason(behind[0], "order")
    assert why["subject"] == "doc:7" and dead in why["message"]
    findings = json.loads(site.run("doctor", "--json", status=None).raw)["findings"]
    (finding,) = (each for each in findings if each["topic"] == "order")
    assert finding["severity"] == "problem" and f'"doc:7" by job {dead}, with 40 jobs behind' in finding["message"]
    assert site.json("cancel", dead)["was"] == "dead"
    site.wait_counts(succeeded=40, dead=0, cancelled=1)
    served.wait_metrics({"stuck_order_keys": 0})


def test_once_waits_for_a_job_behind_one_that_runs_elsewhere_but_not_behind_a_dead_one(site):
    site.configure()
    site.work("--workers", 1, "--queue", "other")
    dead, _, _, last = site.push_many([{"queue": "other", "order": "a", "payload": {"exit": 65}}, {"order": "a"},
                                       {"queue": "other", "order": "b", "payload": {"gate": "go"}}, {"order": "b"}])
    site.wait_runs(2)
    once = site.start("work", "--once", "--queue", "default")
    wait_until(lambda: site.pool(once))
    site.overtake()
    site.open_gate("go")
    assert once.wait() == 0 and [site.job(id)["state"] for id in (dead, last)] == ["dead", "succeeded"]


def test_the_last_change_of_a_debounced_key_runs_last(site):
    site.configure(f"[handlers.job]\n{WARM}\nconcurrency = 4")
    site.work("--workers", 2)
    first = site.push({"tag": 0, "gate": "go"}, debounce="k", delay="10ms")
    site.wait_runs(1)
    (follow_up,) = {site.push({"tag": number}, debounce="k", delay="10ms") for number in (1, 2, 3)}
    assert first in site.wait_reason(follow_up, "order")["message"]
    site.overtake()
    site.open_gate("go")
    site.wait_state(follow_up, "succeeded")
    assert [run.tag for run in site.runs()] == [0, 3] and peak_concurrency(site.runs()) == 1


def test_a_debounced_job_takes_the_figures_of_a_later_push(site):
    site.configure()
    first = site.push("small", debounce="k", delay="1h", cost=1, tokens=10, memory="20MiB")
    assert site.push("large", debounce="k", delay="1h", cost=3, tokens=5000, memory="40GiB") == first
    job = site.job(first)
    assert (job["cost"], job["tokens"], job["memory_bytes"]) == (3, 5000, 40 << 30)


def test_a_debounced_job_that_has_outgrown_every_host_does_not_start(site):
    site.configure()
    id = site.push(debounce="k", delay="1h")
    assert site.push(debounce="k", delay=0, memory="1000GiB") == id
    site.work("--workers", 1)
    site.overtake()
    assert site.job(id)["state"] == "waiting"
    assert site.push(debounce="k", delay=0, memory="20MiB") == id
    site.wait_state(id, "succeeded")


@pytest.mark.parametrize("other", [{"concurrency_group": "shut"}, {"queue": "shut"}, {"tokens": 500}, {"cost": 50}])
def test_a_debounced_push_under_other_limits_makes_a_follow_up_that_is_held_to_them(site, other):
    site.configure('[groups.open]\ncost_budget = 5\ntoken_rate = "100/1h"')
    site.run("pause", "--group", "shut")
    site.run("pause", "--queue", "shut")
    options = {"debounce": "k", "delay": 0, "group": "open"}
    first = site.push({"tag": 1}, **options)
    (follow_up,) = {site.push({"tag": tag}, **options | other) for tag in (2, 3)}
    site.work("--workers", 1)
    site.wait_state(first, "succeeded")
    site.overtake()
    job = site.job(follow_up)
    assert (job["state"], json.loads(job["payload"])) == ("waiting", {"tag": 3})


def test_each_tenant_has_its_own_debounce_keys(site):
    site.configure()
    site.work("--workers", 1)
    dead = site.push({"exit": 65}, debounce="sync", delay=0, group="a")
    site.wait_state(dead, "dead")
    first, second = ([site.push(f"{group} {version}", debounce="sync", delay="1h", group=group) for group in "bc"]
                     for version in (1, 2))
    assert first == second and [site.job(id)["payload"] for id in first] == ['"b 2"', '"c 2"']
    site.wait_state(site.push(debounce="sync", delay=0), "succeeded")
    site.run("retry", dead)
    site.run("purge", "--group", "c", "--state", "all", "--yes")
    assert site.job(first[0])["payload"] == '"b 2"'


def test_a_dead_job_is_not_retried_over_a_later_change_of_its_debounce_key(site):
    site.configure()
    site.work("--workers", 1)
    old = site.push({"exit": 65}, debounce="k", delay=0)
    site.wait_state(old, "dead")
    site.run("retry", old)
    site.wait_state(old, "dead")
    site.wait_state(site.push(debounce="k", delay=0), "succeeded")
    assert "is superseded" in site.run("retry", old, status=1).stderr
    assert site.json("retry", "--all") == {"retried": 0, "left": 1}
    site.wait_state(site.push({"exit": 65}, debounce="k", delay=0), "dead")
    site.run("cancel", site.push(debounce="other", delay="1h"))
    site.run("purge", "--state", "dead", "--yes")
    assert site.redis.call("EXISTS", "{queue}:last_payloads", "{queue}:sequences") == 0
