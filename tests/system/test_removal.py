"""Removing a tenant leaves no trace of it, and all that is others'."""
import json
import signal

from harness import EXEC, WARM, wait_until, wait_until_gone

GONE, SECRET = "tenant:gone", "qzx"
CONFIG = f"""
[groups."tenant:*"]
rate_limit = "1000/1h"
cost_budget = 100
[plans.pro]
token_rate = "1000/1h"
[handlers.job]
{EXEC}
concurrency_group = "api"
[handlers.step]
{WARM}
[handlers.undo]
{WARM}
[workflows.saga]
steps = [{{ name = "a", handler = "step", compensate = "undo" }}, {{ name = "wait", on = {{ go = "a" }} }}]
[workflows.once]
steps = [{{ name = "a", handler = "step" }}]
[workflows.parent]
steps = [{{ name = "a", workflow = "saga", start_workflows = "kids" }}]
"""


def traces(site):
    """The keys that have the tenant's name or its data."""
    site.redis.call("CONFIG", "SET", "rdbcompression", "no")
    site.redis.call("SAVE")
    dump = (site.redis.folder / "dump.rdb").read_bytes()
    return [dump[max(0, at - 80):at + 40] for word in (GONE, SECRET) if (at := dump.find(word.encode())) >= 0]


def jobs_and_runs(site):
    return [each["id"] for each in site.json("jobs", "--limit", 1000) + site.json("workflow", "list")]


def start(site, workflow, group, state, status, *flags):
    id = site.run("workflow", "start", workflow, json.dumps(state), "--group", group, *flags).stdout.strip()
    wait_until(lambda: site.json("workflow", "status", id)["status"] == status)
    return id


def fill(site, group, mark):
    site.run("limit", "--group", group, "plan=pro")
    site.redis.fcall("queue_schedule_set", f"nightly-{mark}", "job", mark, "every", "1h", "group", group)
    start(site, "saga", group, {"tag": mark}, "waiting")
    start(site, "parent", group, {"kids": [{"tag": mark}]}, "running")
    start(site, "once", group, {"tag": mark}, "succeeded", "--idempotency-key", mark)
    start(site, "once", group, {"tag": mark, "reply": {"ok": False, "retry": False}}, "failed")
    ended = site.push_many({"group": group, **options} for options in [
        {"payload": {"tag": mark * 1000}, "unique": f"{mark}-1", "unique_for": "1h"},
        {"payload": {"exit": 65, "stderr": mark}, "unique": f"{mark}-2", "unique_for": "1h", "order": mark}])
    site.wait_state(ended[0], "succeeded")
    site.wait_state(ended[1], "dead")
    site.run("retry", ended[1])
    site.wait_state(ended[1], "dead")
    running = site.push({"tag": mark, "gate": "never"}, group=group, unique=f"{mark}-3", unique_for="1h")
    site.wait_state(running, "running")
    site.run("pause", "--group", group, "--for", "1h")
    site.push_many({"group": group, "payload": mark, **options} for _ in range(40) for options in [
        {}, {"order": mark}, {"debounce": mark, "delay": "1h"}, {"expires": "1h"}, {"delay": "1h"}, {"cost": 101},
        {"handler": "absent", "queue": "other", "priority": 3}])
    return next(run for run in wait_until(site.runs, lambda runs: running in {run.id for run in runs})
                if run.id == running)


def test_no_trace_is_left_and_nothing_else_goes(site):
    site.configure(CONFIG)
    site.work("--workers", 4)
    fill(site, "tenant:stays", "kept")
    others = jobs_and_runs(site)
    running = fill(site, GONE, SECRET)
    report = {"purged": len(site.json("jobs", "--group", GONE, "--limit", 1000)), "runs": 5, "schedules": 1}
    words = ["purge", "--group", GONE, "--state", "all"]
    assert site.json(*words, "--dry-run") == report
    assert site.json(*words, "--yes") == report
    wait_until_gone([running.pid])
    assert traces(site) == []
    assert "undo" not in {run.handler for run in site.runs()}
    assert jobs_and_runs(site) == others
    stays = site.status()["groups"]["tenant:stays"]
    assert (stays["paused"], stays["plan"]) == (True, "pro") and stays["rate_limit"]["used"] > 0
    assert site.json(*words, "--yes") == {"purged": 0, "runs": 0, "schedules": 0}
    site.wait_state(site.push(group=GONE, unique=f"{SECRET}-1", order=SECRET), "succeeded")


def test_a_provider_keeps_its_limits_and_its_tenants_jobs(site):
    site.configure(CONFIG)
    site.run("pause", "--group", "api")
    id = site.push(group="tenant:stays")
    assert "limits, rates and pause stay" in site.run("purge", "--group", "api", "--state", "all", "--yes").stderr
    assert site.json("why", id)["reason"] == "paused"


def is_kept_as_provider(site, group):
    return "limits, rates and pause stay" in site.run("purge", "--group", group, "--state", "all", "--yes").stderr


def test_a_provider_keeps_its_limits_for_as_long_as_a_job_is_delayed(site):
    site.configure(CONFIG)
    site.run("limit", "--group", "llm", "rate_limit=5/1h")
    site.run("pause", "--group", "llm")
    id = site.push(group="tenant:stays", concurrency_group="llm", delay="1h")
    assert is_kept_as_provider(site, "llm")
    provider = site.status()["groups"]["llm"]
    assert provider["paused"] and provider["rate_limit"]
    site.run("cancel", id)
    assert not is_kept_as_provider(site, "llm")
    assert "llm" not in site.status()["groups"]


def test_another_groups_cancelled_job_hides_no_job_that_runs_against_a_provider(site):
    site.configure(CONFIG)
    pool = site.work("--workers", 2)
    site.push({"gate": "never"}, group="tenant:stays", concurrency_group="llm")
    cancelled = site.push({"gate": "never"}, group="tenant:other")
    site.wait_runs(2)
    # A stopped supervisor cannot report that the cancelled job's process is gone.
    pool.signal(signal.SIGSTOP)
    site.run("cancel", cancelled)
    is_kept = is_kept_as_provider(site, "llm")
    pool.signal(signal.SIGCONT)
    assert is_kept


def test_a_stopped_run_that_has_a_move_to_make_leaves_none_behind(site):
    site.configure(CONFIG + """
        [workflows.late]
        steps = [{ name = "a", handler = "step", compensate = "undo" }, { name = "b", handler = "step" }]""")
    site.work().stop()
    id = site.run("workflow", "start", "late", "{}", "--group", GONE).stdout.strip()
    site.run("workflow", "cancel", id)
    # As after a job that succeeds once its run has stopped, if the supervisor dies before the move.
    site.redis.call("ZADD", "{queue}:moves", 1, id)
    site.run("purge", "--group", GONE, "--state", "all", "--yes")
    assert site.redis.call("ZCARD", "{queue}:moves") == 0


def test_a_move_of_a_run_that_is_gone_holds_up_no_other(site):
    site.configure(CONFIG)
    site.work()
    site.redis.call("ZADD", "{queue}:moves", 1, "0" * 28)
    start(site, "once", "tenant:stays", {}, "succeeded")
    assert site.redis.call("ZCARD", "{queue}:moves") == 0
