"""What follows a run that fails or is cancelled: its on_failure job, its compensations and its line in the log."""
import json

import pytest
from flows import EACH, KIDS, does, handler, workflow
from harness import wait_until

ASK = 'name = "ask", on = { again = "ask" }'
UNDO = handler("undo",
               "exit(65) if p.get('n') == p.get('stuck', 0) and not is_open('mended') else [env['QUEUE_STEP'], p]")
COUNT = "{'n': p.get('n', 0) + 1}"


def undoable(name):
    return f'name = "{name}", handler = "count", compensate = "undo"'


def results(site, name):
    return [json.loads(site.job(job["id"])["result"]) for job in site.json("jobs", "--state", "succeeded")
            if job["handler"] == name]


def failure_lines(log):
    events = (json.loads(line) for line in log.splitlines())
    return sorted((each["run"], each["workflow"], each["cause"]) for each in events if each["message"] == "run failed")


def test_each_failure_has_one_job_and_one_line_whatever_its_cause(flows, site):
    flows.configure(workflow("dies", does("a"), on_failure="tell"),
                    workflow("late", ASK, on_failure="tell", deadline="1ms"),
                    workflow("dear", does("a"), on_failure="tell", max_cost_units=0),
                    workflow("w", KIDS, on_failure="tell"), workflow("kid", EACH, ASK, on_failure="tell"),
                    handler("a", "exit('a secret')", max_attempts=1), handler("each", "exit(65)"),
                    handler("tell", "p", "warm"))
    state = {"big": 2**70, "pad": "x" * 2000}
    dies, late, dear = (flows.start(state, "--group", "acme", name=name) for name in ("dies", "late", "dear"))
    garbled, parent = site.redis.fcall("queue_start", "dies", "{"), flows.start({"kids": [{"items": [1]}, {}]})
    flows.run("cancel", flows.start(name="kid"))
    bad, halted = (child["id"] for child in flows.status(parent)["children"])
    causes = sorted([(dies, "dies", "dead_job"), (late, "late", "deadline"), (dear, "dear", "max_cost_units"),
                     (garbled, "dies", "bad_state"), (parent, "w", "child"), (bad, "kid", "dead_job"),
                     (halted, "kid", "ancestor")])
    log = site.drain("--workers", 2, "--log-format", "json").stderr
    assert failure_lines(log) == causes
    assert not [line for line in log.splitlines() if "run failed" in line and "secret" in line]
    told = sorted(results(site, "tell"), key=lambda payload: payload["run"])
    runs = [flows.status(id) for id, _, _ in causes]
    assert told == [{"run": run["id"]} | {key: run[key] for key in ("workflow", "status", "step", "error", "state")}
                    for run in runs]
    assert site.job(flows.status(dies)["on_failure_job"])["group"] == "acme"

    flows.run("retry", dies)
    assert failure_lines(site.drain("--log-format", "json").stderr) == [(dies, "dies", "dead_job")]
    assert flows.starts()["tell"] == len(causes) + 1


def test_cleanup_waits_for_limits_but_not_for_guardrails_and_may_start_a_run(flows, site):
    start = "subprocess.run(['queue', 'workflow', 'start', 'refund'], stdout=2, check=True) and None"
    flows.configure(workflow("w", undoable("a"), ASK, on_failure="tell", max_cost_units=1, max_started_workflows=0),
                    workflow("refund", ASK), handler("count", COUNT), UNDO, handler("tell", start))
    id = flows.start({}, "--group", "acme")
    flows.finish(id, "waiting")
    site.run("pause", "--group", "acme")
    site.redis.fcall("queue_signal", id, "again", "[]")
    run = flows.finish(id, "failed")
    assert run["why"]["reason"] == "paused" and run["compensations"][0]["state"] == "waiting"
    assert "is compensating" in flows.run("purge", id, status=1).stderr
    site.run("resume", "--group", "acme")
    assert flows.finish(id, "failed")["compensation"]["succeeded"] == 1
    assert [(run["group"], run["parent"]) for run in flows.listed("--workflow", "refund")] == [("acme", None)]


@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_finished_steps_are_undone_last_first_and_a_dead_one_holds_up_no_other(flows, site, end):
    last = f'{does("last")}, compensate = "undo"' if end == "failed" else ASK
    flows.configure(handler("count", COUNT), handler("last", "exit(65)"), UNDO,
                    workflow("w", undoable("a"), undoable("b"), does("count"), undoable("c"), last))
    id = flows.start({"stuck": 2})
    site.drain()
    if end == "cancelled":
        flows.run("cancel", id)
    run = flows.finish(id, end)
    assert results(site, "undo") == [["c", {"stuck": 2, "n": 4}], ["a", {"stuck": 2, "n": 1}]]
    assert [(each["step"], each["state"]) for each in run["compensations"]] == [
        ("c", "succeeded"), ("b", "dead"), ("a", "succeeded")]
    assert "2 of 3 done, 1 dead" in flows.run("status", id).stdout
    assert "has begun to compensate" in flows.run("retry", id, status=1).stderr
    assert site.redis.call("ZCARD", "{queue}:runs_ended") == 0

    site.open_gate("mended")
    site.run("retry", run["compensations"][1]["job"])
    assert flows.finish(id, end)["compensation"] == {"total": 3, "succeeded": 3, "failed": 0, "dead": 0, "cancelled": 0}
    assert site.redis.call("ZCARD", "{queue}:runs_ended") == (end == "cancelled")


def test_a_cancelled_run_is_kept_until_its_dead_compensation_is_purged(flows, site):
    flows.configure('[retention]\nsucceeded = "0s"\n', workflow("w", undoable("a"), ASK), handler("count", COUNT), UNDO)
    id = flows.start({"stuck": 1})
    site.drain()
    flows.run("cancel", id)
    assert flows.finish(id, "cancelled")["compensation"]["dead"] == 1
    site.run("purge", "--state", "dead", "--yes")
    assert flows.listed() == []


def test_a_job_that_succeeds_after_its_run_has_failed_is_undone_first(flows, site):
    charge = f'{does("charge")}, compensate = "undo"'
    flows.configure(workflow("w", KIDS), workflow("kid", undoable("a"), charge), handler("count", COUNT), UNDO,
                    handler("charge", "gate('go') or {'paid': 'x' * 600_000}"))
    site.work("--workers", 2)
    id = flows.start({"kids": [{}, {}]})
    flows.wait_starts(charge=2)
    late, cancelled = (child["id"] for child in flows.status(id)["children"])
    flows.run("cancel", cancelled)
    wait_until(lambda: results(site, "undo"))
    assert [each["state"] for each in flows.status(late)["compensations"]] == ["pending"]
    site.open_gate("go")
    wait_until(lambda: flows.status(late)["compensation"]["succeeded"] == 2)
    assert results(site, "undo") == [["a", {"n": 1}], ["charge", {"n": 1, "paid": "x" * 600_000}], ["a", {"n": 1}]]
    assert "has begun to compensate" in flows.run("retry", id, status=1).stderr


def test_a_run_with_nothing_to_undo_can_be_retried_and_a_success_undoes_nothing(flows, site):
    flows.configure(workflow("w", f'{does("a")}, compensate = "undo"', undoable("b")), handler("count", COUNT), UNDO,
                    handler("a", "None if is_open('mended') else exit(65)"))
    id = flows.start()
    assert flows.finish(id, "failed")["compensation"] is None
    site.open_gate("mended")
    flows.run("retry", id)
    assert flows.finish(id)["compensation"] is None and "undo" not in flows.starts()
    assert site.redis.client.keys("{queue}:undo:*") == []


# Outlasts a cancel, until its gate is opened.
STUBBORN = "[__import__('signal').signal(15, lambda *_: None), open('deaf', 'w'), gate('go')][-1]"


def cancel_when_deaf(site, *words):
    wait_until((site.folder / "deaf").exists)
    site.run(*words)


def undoing(flows, id):
    return [each["state"] for each in flows.status(id)["compensations"]]


def test_compensation_waits_for_the_process_of_a_cancelled_job(flows, site):
    flows.configure(workflow("w", undoable("a"), does("slow")), handler("count", COUNT), UNDO,
                    handler("slow", STUBBORN))
    site.work("--workers", 2)
    id = flows.start()
    cancel_when_deaf(site, "workflow", "cancel", id)
    assert undoing(flows, id) == ["pending"] and "0 of 1 done" in flows.run("status", id).stdout
    site.open_gate("go")
    wait_until(lambda: undoing(flows, id) == ["succeeded"])


def test_a_cancelled_compensation_holds_up_the_next_until_its_process_is_gone(flows, site):
    flows.configure(workflow("w", undoable("a"), f'{does("count")}, compensate = "slow"', does("last")), UNDO,
                    handler("count", COUNT), handler("slow", STUBBORN), handler("last", "exit(65)"))
    site.work("--workers", 2)
    id = flows.start()
    cancel_when_deaf(site, "cancel", flows.wait(id, "failed")["compensations"][0]["job"])
    assert undoing(flows, id) == ["cancelled", "pending"]
    site.open_gate("go")
    wait_until(lambda: undoing(flows, id) == ["cancelled", "succeeded"])


@pytest.mark.parametrize("kid, undone", [([does("slow")], ["a"]), ([undoable("b"), does("slow")], ["b", "a"])])
@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_a_parent_compensates_after_its_children(flows, site, kid, undone, end):
    flows.configure(workflow("w", undoable("a"), KIDS), workflow("kid", 'name = "ask", on = { go = "on" }',
                                                                 'name = "on", sleep = "1ms"', *kid),
                    handler("count", COUNT), UNDO, handler("slow", STUBBORN))
    site.work("--workers", 2)
    id = flows.start({"kids": [{}, {}]})
    busy, idle = wait_until(lambda: [child["id"] for child in flows.status(id)["children"]], lambda ids: len(ids) == 2)
    flows.run("signal", busy, "go")
    cancel_when_deaf(site, "workflow", "cancel", id if end == "cancelled" else idle)
    flows.wait(busy, end)
    assert undoing(flows, id) == ["pending"]
    site.open_gate("go")
    wait_until(lambda: undoing(flows, id) == ["succeeded"])
    assert [step for step, _ in results(site, "undo")] == undone


def test_a_run_may_be_purged_before_the_process_of_its_cancelled_job_is_gone(flows, site):
    flows.configure(workflow("w", does("slow")), handler("slow", STUBBORN))
    site.work("--workers", 1)
    id = flows.start()
    cancel_when_deaf(site, "workflow", "cancel", id)
    flows.run("purge", id)
    site.open_gate("go")
    flows.wait(flows.start())
