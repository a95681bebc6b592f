"""Finding jobs, and acting on just those."""
import json
import random
import time

import pytest
from harness import EXEC, WARM, wait_until_gone

HANDLERS = "".join(f"[handlers.{name}]\n{WARM}\nconcurrency = 16\nconcurrency_group = 'api'\n"
                   for name in ("job", "jo"))
STATES = ("waiting", "delayed", "succeeded", "dead", "cancelled")


def dies(error):
    return {"reply": {"ok": False, "retry": False, "error": error}}


def listed(site, *flags):
    return site.json("jobs", "--limit", 100_000, *flags)


def ids(jobs):
    return [job["id"] for job in jobs]


def time_of(job):
    return job["ended_at_ms"] or job["pushed_at_ms"]


def flags_of(selector):
    return [word for key, value in selector.items()
            for word in (f"--{key}", f"{value // 1000}.{value % 1000:03}" if key in ("since", "until") else value)]


def matches(job, selector):
    tests = {"error": lambda text: text in (job["error"] or ""), "since": lambda at: time_of(job) >= at,
             "until": lambda at: time_of(job) < at}
    return all(tests[key](value) if key in tests else job[key] == value for key, value in selector.items())


@pytest.fixture
def mixed(site):
    """Jobs in each state but running, as they are by their ids. Names start with one another."""
    site.configure(HANDLERS + "[queues.held]\ncost_budget = 2")
    site.run("pause", "--queue", "paused")
    draw = random.Random(18)
    kinds = [{}, {}, {"queue": "other"}, {"payload": dies("KeyError: x")}, {"payload": dies("disk full")},
             {"delay": "1h"}, {"queue": "paused"}, {"queue": "paused", "order": "k"}, {"queue": "held", "cost": 3}]
    pushed = []
    for _ in range(3):
        lines = [{"handler": draw.choice(["job", "jo"]), **draw.choice(kinds),
                  **draw.choice([{}, {"group": "t"}, {"group": "t:1"}, {"group": "ü ~"}])} for _ in range(60)]
        pushed += site.push_many(line for line in lines for _ in range(draw.choice([1, 1, 2, 12])))
        site.drain()
    site.run("cancel", *ids(listed(site, "--state", "delayed"))[::3])
    jobs = listed(site)
    assert ids(jobs) == pushed and {job["state"] for job in jobs} == set(STATES)
    return jobs


def some_selector(draw, jobs):
    times = sorted(map(time_of, draw.sample(jobs, 2)))
    choices = {"state": draw.choice(STATES), "handler": draw.choice(["job", "jo"]), "error": "KeyError",
               "group": draw.choice(["t", "t:1", "ü ~", "api"]), "queue": draw.choice(["default", "paused"]),
               "since": times[0], "until": times[1] + 1}
    return dict(draw.sample(sorted(choices.items()), draw.randint(0, 3)))


def test_every_selector_lists_its_jobs_in_both_orders_and_by_pages(site, mixed):
    draw = random.Random(1)
    for _ in range(20):
        selector = some_selector(draw, mixed)
        oldest = [job for job in mixed if matches(job, selector)]
        newest = sorted(oldest, key=lambda job: (time_of(job), job["id"]), reverse=True)
        for order, expected in (([], ids(oldest)), (["--newest"], ids(newest))):
            flags, start = [*flags_of(selector), *order], draw.randrange(len(expected) + 1)
            assert ids(listed(site, *flags)) == expected, flags
            after = ["--after", expected[start - 1]] if start else []
            assert ids(site.json("jobs", *flags, "--limit", 7, *after)) == expected[start:start + 7], flags


def test_a_purge_takes_just_what_its_dry_run_counted(site, mixed):
    draw, left = random.Random(2), mixed
    for _ in range(12):
        selector = {"handler": draw.choice(["job", "jo"]), "group": draw.choice(["t", "t:1"])}
        selector |= some_selector(draw, mixed)
        words = ["purge", *flags_of({"state": "all"} | selector)]
        report = {"purged": sum(matches(job, selector) for job in left)}
        left = [job for job in left if not matches(job, selector)]
        assert site.json(*words, "--dry-run") == report == site.json(*words, "--yes"), words
        assert ids(listed(site)) == ids(left), words
    assert site.json("purge", "--state", "all", "--yes") == {"purged": len(left)}
    assert site.status()["dead_bytes"] == 0
    assert not site.redis.client.exists(*(f"{{queue}}:{key}" for key in (
        "jobs", "ended", "died", "waiting", "held", "index:waiting", *(f"records:{state}" for state in STATES))))


def test_a_purge_splits_records_that_ended_together(site):
    site.configure(HANDLERS)
    pushed = site.push_many([{"delay": "1h"}] * 40)
    site.run("cancel", "--all")
    request = {"state": "cancelled", "after": pushed[9], "before": pushed[20]}
    site.redis.fcall("queue_2_purge", "test", 1, json.dumps(request))
    assert ids(listed(site)) == pushed[:10] + pushed[20:] == ids(listed(site, "--newest"))[::-1]


def test_finding_a_tenant_reads_no_other_tenants_records(site):
    site.configure(HANDLERS)
    site.push_many({"group": f"t:{n % 1000}", "delay": "1h"} for n in range(5000))
    own = site.push_many([{"handler": "jo", "group": "t:5x", "delay": "1h"}, {"handler": "jo", "group": "t:5x"}])
    for selector in (["--group", "t:5x"], ["--handler", "jo"]):
        site.redis.call("CONFIG", "RESETSTAT")
        assert ids(listed(site, *selector)) == own
        calls = site.redis.client.info("commandstats")
        assert calls["cmdstat_fcall"]["calls"] < 20 and calls["cmdstat_hmget"]["calls"] < 10


def test_newest_goes_by_the_end_and_not_the_push(site):
    site.configure(HANDLERS)
    first, second = site.push_many([{"payload": dies("x")}] * 2)
    site.drain()
    site.run("retry", first)
    site.drain()
    assert ids(listed(site, "--state", "dead", "--newest")) == [first, second]
    after = site.run("jobs", "--newest", "--limit", 1).stderr.split()[-1]
    site.run("retry", first)
    assert ids(listed(site, "--state", "dead", "--newest", "--after", after)) == [second]


def test_causes_leave_out_what_varies(site):
    errors = {
        "KeyError: 'user #'": [f'Traceback:\n  File "a.py", line {n}\n    f()\nKeyError: \'user {n}\''
                               for n in range(4)],
        "Error: no order #": [f"/a.js:3\n  throw e\n  ^\n\nError: no order {id}\n    at f (/a.js)\n\nNode.js v18.1.0"
                              for id in ("550e8400-e29b-41d4-a716-446655440000", "663e69b3ec80d75f", "7")],
        "HTTP 503 after #ms": ["HTTP 503 after 12ms", "HTTP 503 after 1200ms"],
        "HTTP 429 after #ms": ["HTTP 429 after 12ms"],
    }
    site.configure(HANDLERS)
    site.push_many({"payload": dies(error)} for each in errors.values() for error in each)
    site.drain()
    causes = site.json("jobs", "--state", "dead", "--by", "error")
    assert [(each["cause"], each["count"]) for each in causes] == [(key, len(each)) for key, each in errors.items()]
    assert site.job(causes[0]["example"])["error"] in errors["KeyError: 'user #'"]
    assert site.json("retry", "--all", "--cause", "Error: no order #")["retried"] == 3


def test_a_dry_retry_foresees_what_is_left_and_changes_nothing(site):
    site.configure(HANDLERS)
    for _ in range(2):
        site.push(dies("x"), unique="same")
        site.drain()
    before = listed(site)
    rehearsal = site.run("retry", "--all", "--dry-run")
    assert "same unique key" in rehearsal.stderr and listed(site) == before
    assert rehearsal.stdout == site.run("retry", "--all").stdout == "Retried 1 job.\n"


def test_a_refusal_of_one_id_stops_no_other(site, redis):
    first, second = site.push_many([{}] * 2)
    assert site.json("cancel", first, "--dry-run")["was"] == site.job(first)["state"] == "waiting"
    outcome = site.run("cancel", first, "0" * 28, second, first, "--json", status=1)
    assert json.loads(outcome.stdout) == {"cancelled": 2, "left": 1} and "0" * 28 in outcome.stderr


def test_cancel_all_reaches_each_unfinished_state_of_one_group(site):
    site.configure(f"[handlers.job]\n{EXEC}")
    site.work("--workers", 1)
    site.push_many([{"group": "a", "order": "k", "payload": {"gate": "never"}}] * 3)
    (run,) = site.wait_runs(1)
    *_, stays = site.push_many([{"group": "a", "delay": "1h"}, {"group": "a"}, {"group": "b"}])
    assert site.json("cancel", "--all", "--group", "a") == {"cancelled": 5, "left": 0}
    wait_until_gone([run.pid])
    site.wait_state(stays, "succeeded")
    assert len(site.runs()) == 2


@pytest.mark.parametrize("words, complaint", [
    (["retry", "--all", "--error", ""], "--error"), (["retry", "--all", "--state", "waiting"], "--state"),
    (["retry", "0" * 28, "--group", "g"], "--group"), (["cancel", "--group", "g"], "--all"),
    (["jobs", "--since", "soon"], "--since"), (["jobs", "--since", "1h", "--until", "2h"], "earlier"),
    (["jobs", "--newest", "--after", "1-2"], "--after"), (["jobs", "--by", "mood"], "--by"),
    (["purge", "--state", "all", "--group", "", "--yes"], "--group"),
])
def test_a_selector_that_makes_no_sense_is_refused(site, redis, words, complaint):
    assert complaint in site.run(*words, status=2).stderr


def test_a_duration_means_that_long_ago(site, redis):
    id = site.push()
    assert ids(listed(site, "--since", "1h", "--until", int(time.time()) + 60)) == [id]
    assert listed(site, "--until", "1h") == listed(site, "--since", "2199-01-01T00:00Z") == []


def test_an_empty_selector_is_refused(site):
    site.configure(HANDLERS)
    id = site.push()
    for flag in ("--queue", "--handler", "--group", "--error", "--cause", "--run", "--step", "--since", "--until"):
        for command in (["jobs"], ["retry", "--all"], ["cancel", "--all"], ["purge", "--state", "all", "--yes"]):
            assert flag in site.run(*command, flag, "", status=2).stderr
    for flag in ("--group", "--workflow", "--status"):
        for command in (["cancel"], ["retry"], ["purge", "--yes"]):
            assert flag in site.run("workflow", *command, flag, "", status=2).stderr
    assert listed(site, "--state", "dead", "--cause", "") == [] and ids(listed(site)) == [id]
