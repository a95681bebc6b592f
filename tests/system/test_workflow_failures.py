"""Steps that tolerate failed items, take another route, sleep or stop waiting."""
import pytest
from flows import EACH, KIDS, does, handler, workflow
from harness import wait_until

DONE = 'name = "done", end = true'
PAGE = "exit(65) if p['item'] == 'bad' and not is_open('mended') else gate('go') if p['item'] == 'slow' else p['item']"
KID = workflow("kid", EACH) + handler("each", PAGE, throughput=1)


def kids(*items):
    return {"kids": [{"items": [item]} for item in items]}


@pytest.mark.parametrize("limit", ["2", '"59%"'])
def test_failures_up_to_the_limit_are_null_and_one_more_fails_the_step(flows, site, limit):
    flows.configure(workflow("w", f'{EACH}, max_failures = {limit}, errors = "bad"'), handler("each", PAGE))
    passes, fails = flows.start({"items": [1, "bad", 3, "bad", 5]}), flows.start({"items": ["bad"] * 3 + [4, 5]})
    state = flows.finish(passes)["state"]
    assert state["out"] == [1, None, 3, None, 5]
    assert [(each["index"], each["error"]) for each in state["bad"]] == [
        (index, site.job(each["job"])["error"]) for index, each in zip((1, 3), state["bad"])]
    assert "no more use" in site.run("retry", state["bad"][0]["job"], status=1).stderr
    run = flows.status(fails)
    assert run["error"].startswith("max_failures: the limit is 2 of 5, and 3 failed") and run["items_failed"] == 3

    site.open_gate("mended")
    flows.run("retry", fails)
    assert flows.finish(fails)["state"] == {"items": ["bad"] * 3 + [4, 5], "out": ["bad"] * 3 + [4, 5], "bad": []}
    flows.run("purge", passes)
    assert site.status()["jobs"]["dead"] == 0


def test_a_purge_that_overlaps_the_end_of_a_large_fan_out_removes_each_job_once(flows, site):
    flows.configure(workflow("w", f'{EACH}, max_failures = 100, on_error = "done", errors = "bad"', DONE),
                    handler("each"))
    id = flows.start({"items": list(range(1000))})
    site.run("purge", "--state", "waiting", "--yes")
    run = flows.finish(id)
    assert len(run["state"]["bad"]) == 101 and run["budget"]["max_cost_units"]["used"] == 0
    assert site.status()["jobs"]["waiting"] == 0


def test_many_long_errors_cannot_trip_max_state_bytes(flows):
    flows.configure(workflow("w", f'{EACH}, max_failures = "100%", errors = "bad"', max_state_bytes=3000),
                    handler("each", "exit('é' * 900 + ' the cause')", max_attempts=1))
    bad = flows.finish(flows.start({"items": list(range(16))}))["state"]["bad"]
    assert [each["index"] for each in bad] == list(range(len(bad))) and 5 < len(bad) < 16
    assert all(each["error"].strip().endswith("the cause") for each in bad)


def test_a_tolerated_child_keeps_no_tree_and_cannot_be_retried_later(flows, site):
    steps = f'{KIDS}, max_failures = 1, errors = "bad"', 'name = "ask", on = { go = "done" }', DONE
    flows.configure('[retention]\nsucceeded = "0s"\n', workflow("w", *steps), KID)
    id = flows.start(kids(1, "bad"))
    run = flows.finish(id, "waiting")
    good, bad = run["children"]
    assert run["state"]["out"] == [{"items": [1], "out": [1]}, None]
    assert run["state"]["bad"] == [{"index": 1, "run": bad["id"], "error": bad["error"]}]
    assert "gone on without it" in flows.run("retry", bad["id"], status=1).stderr
    flows.run("signal", id, "go")
    wait_until(flows.listed, lambda runs: runs == [])
    assert site.status()["jobs"]["dead"] == 0


@pytest.mark.parametrize("step, state", [(EACH, {"items": [1, "slow", "bad", "slow", "slow"]}),
                                         (KIDS, kids(1, "slow", "bad", "slow", "slow"))])
def test_a_fan_out_that_fails_stops_the_rest_and_goes_on_with_what_it_has(flows, site, step, state):
    flows.configure(workflow("w", f'{step}, on_error = "done", errors = "why"', does("skipped"), DONE),
                    handler("skipped"), KID.replace("exit(65)", "gate('fail') or exit(65)"))
    site.work("--workers", 2)
    id = flows.start(state)
    flows.wait_starts(each=3)
    run = wait_until(lambda: flows.status(id), lambda run: run["items_done"] == 1)
    assert run["items_running"] + run["items_waiting"] == 4 and run["why"]["reason"]
    site.open_gate("fail")
    run = flows.wait(id)
    assert [bool(each) for each in run["state"]["out"]] == [True, False, False, False, False]
    assert [each["index"] for each in run["state"]["why"]] == [2]
    assert [each["status"] for each in run["timeline"]] == ["failed", "succeeded"]
    site.wait_counts(waiting=0, running=0, dead=1)


@pytest.mark.parametrize("keys, output, said", [
    ("", "exit(65)", "status 65"), ("", "'oops'", "bad JSON"), ("", "{'n': 1, '_next_step': 'x'}", 'no step "x"'),
    (', for_each = "n"', "0", "needs a list"), (', on = { go = "a" }, timeout = "1ms"', "None", "timeout")])
def test_every_error_of_a_step_can_be_caught(flows, site, keys, output, said):
    flows.configure(workflow("w", f'{does("a")}{keys}, on_error = "done", errors = "why"', does("b"), DONE),
                    handler("a", output), handler("b", "exit(65)"))
    site.work("--workers", 1)
    state = flows.wait(flows.start({"n": 0}))["state"]
    (why,) = state["why"]
    assert state["n"] == 0 and why["index"] is None and said in why["error"]
    assert why["job"] == (None if keys else site.json("jobs")[0]["id"])


@pytest.mark.parametrize("guardrail, limit", [("max_cost_units", 2), ("max_started_workflows", 1)])
def test_a_guardrail_is_neither_tolerated_nor_caught(flows, guardrail, limit):
    lenient = KIDS + ', max_failures = "100%", on_error = "done"'
    flows.configure(workflow("w", lenient, DONE, **{guardrail: limit}),
                    workflow("kid", EACH + ', on_error = "done"', lenient, DONE), handler("each", "1"))
    run = flows.finish(flows.start({"kids": [{"items": [1, 2], "kids": [{"items": [3]}]}]}), "failed")
    assert run["cause"] == guardrail and run["budget"][guardrail]["asked"] == limit + 1
    assert not any("asked" in row for row in flows.status(run["children"][0]["id"])["budget"].values())


def test_a_timer_belongs_to_one_visit_and_a_retry_waits_anew(flows, site):
    flows.configure(workflow("w", 'name = "ask", on = { go = "rest" }, timeout = "1h", on_timeout = "done"',
                             'name = "rest", sleep = "300ms"',
                             'name = "again", on = { go = "done" }, timeout = "200ms"', DONE))
    id = flows.start()
    site.redis.fcall("queue_signal", id, "go", "step", "ask")
    assert site.redis.client.zscore("{queue}:timers", "Z" + id) is None
    site.work("--workers", 1)
    failed = flows.wait(id, "failed")
    _, rest, again = (step["at_ms"] for step in failed["timeline"])
    assert again - rest >= 300 and failed["ended_at_ms"] - again >= 200 and failed["cause"] == "timeout"
    flows.run("retry", id)
    assert flows.wait(id, "failed")["ended_at_ms"] >= failed["ended_at_ms"] + 200
    assert site.json("jobs") == []


def test_a_signal_after_the_timer_is_refused_although_the_run_has_yet_to_move(flows, site):
    flows.configure(workflow("w", 'name = "ask", on = { go = "done" }, timeout = "1ms", on_timeout = "late"', DONE,
                             'name = "late", end = true'))
    id = flows.start()
    wait_until(lambda: flows.status(id)["status"] != "waiting")
    with pytest.raises(Exception, match="^QUEUE_INPUT .*(has timed out|has ended)"):
        site.redis.fcall("queue_signal", id, "go")
    assert flows.finish(id)["step"] == "late"


def test_a_signal_for_one_step_cannot_answer_the_next(flows, site):
    flows.configure(workflow("w", 'name = "first", on = { yes = "second" }',
                             'name = "second", on = { yes = "done" }', DONE))
    id = flows.start()
    flows.run("signal", id, "yes", "--step", "first")
    assert 'is at step "second"' in flows.run("signal", id, "yes", "--step", "first", status=1).stderr
    with pytest.raises(Exception, match='^QUEUE_INPUT .* is at step "second"'):
        site.redis.fcall("queue_signal", id, "yes", "{}", "step", "first")
    assert flows.status(id)["status"] == "waiting"
