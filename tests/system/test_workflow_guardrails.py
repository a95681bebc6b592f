"""What stops a run, and how it is resumed, cancelled and purged."""
import pytest
from flows import EACH, KIDS, does, handler, workflow

NEEDS = {"max_transitions": 3, "max_for_each_items": 3, "max_cost_units": 8, "max_started_workflows": 2,
         "max_state_bytes": len('{"items":[1,2,3],"kids":[{},{}],"out":[{"n":12345},{"n":12345}]}')}


def unfinished_jobs(site):
    return sum(site.status()["jobs"][state] for state in ("waiting", "delayed", "running"))


@pytest.mark.parametrize("guardrail", NEEDS)
def test_one_short_of_a_limit_fails_and_a_retry_exactly_at_it_passes(flows, guardrail):
    def define(limit):
        flows.configure(workflow("w", EACH, KIDS, 'name = "done", end = true', **{guardrail: limit}),
                        workflow("kid", does("a")), handler("each", "0", cost_units=2), handler("a", "{'n': 12345}"))

    need = NEEDS[guardrail]
    define(need - 1)
    id = flows.start({"items": [1, 2, 3], "kids": [{}, {}]})
    error = flows.finish(id, "failed")["error"]
    assert guardrail in error and f" {need - 1}," in error and f" {need}" in error
    define(need)
    flows.run("retry", id)
    flows.finish(id, "failed")
    flows.run("retry", id, "--latest")
    assert flows.finish(id)["budget"][guardrail] == {"limit": need, "used": need}
    assert flows.starts() == {"each": 3, "a": 2}


@pytest.mark.parametrize("status", [1, 75])
def test_retries_are_charged(flows, status):
    flows.configure(workflow("w", does("a"), max_cost_units=7),
                    handler("a", f"exit({status})", cost_units=2, backoff="0s"))
    assert "max_cost_units" in flows.finish(flows.start(), "failed")["error"]
    assert flows.starts() == {"a": 3}


def test_the_cost_is_that_of_the_supervisor_that_runs_the_job(flows):
    flows.configure(workflow("w", EACH, max_cost_units=10), handler("each"))
    id = flows.start({"items": [1, 2, 3]})
    flows.configure(handler("each", cost_units=4))
    assert flows.finish(id, "failed")["budget"]["max_cost_units"]["used"] == 8
    assert flows.starts() == {"each": 2}


def test_results_that_outgrow_the_state_stop_the_fan_out(flows):
    flows.configure(workflow("w", EACH, max_state_bytes=1000), handler("each", "'x' * 600", throughput=1))
    assert "max_state_bytes" in flows.finish(flows.start({"items": list(range(20))}), "failed", workers=1)["error"]
    assert flows.starts() == {"each": 2}


def test_a_run_that_a_step_starts_is_a_descendant(flows):
    again = "subprocess.run(['queue', 'workflow', 'start', 'w', '--group', 'other'], stdout=2) and None"
    flows.configure(workflow("w", does("a"), max_started_workflows=3), handler("a", again))
    root = flows.start({}, "--group", "acme")
    assert flows.finish(root)["budget"]["max_started_workflows"]["used"] == 3
    runs = flows.listed()
    assert [run["status"] for run in runs] == ["failed"] + ["succeeded"] * 3
    assert root in runs[0]["error"] and {run["group"] for run in runs} == {"acme"}


def test_recursion_stops_a_hundred_deep(flows):
    flows.configure(workflow("kid", does("a"), KIDS), handler("a", "{'kids': [{}]}", "warm"))
    run = flows.finish(flows.start(name="kid"), "failed", workers=1)
    assert "101 deep" in run["error"] and run["descendants"] == 100


def test_max_running_refuses_a_start_and_fails_a_fan_out(flows):
    flows.configure(workflow("w", KIDS), workflow("kid", 'name = "ask", on = { again = "ask" }', max_running=2))
    first = flows.start(name="kid")
    assert "max_running" in flows.status(flows.start({"kids": [{}, {}]}))["error"]
    flows.start(name="kid")
    assert "max_running" in flows.run("start", "kid", status=3).stderr
    flows.run("cancel", first)
    flows.start(name="kid")


def test_a_deadline_counts_waiting_and_a_retry_restarts_it(flows):
    flows.configure(workflow("w", 'name = "ask", on = { again = "ask" }', deadline="300ms"))
    id = flows.start()
    failed = flows.wait(id, "failed")
    assert "deadline: the limit is 300ms" in failed["error"]
    flows.run("retry", id)
    assert flows.wait(id, "failed")["ended_at_ms"] >= failed["ended_at_ms"] + 300


def test_a_failed_child_halts_its_siblings_and_a_retry_resumes_them_all(flows, site):
    item = "exit(65) if p['item'] == 'bad' and not is_open('mended') else gate('go') or [p['item']]"
    flows.configure(workflow("w", KIDS), workflow("kid", EACH), handler("each", item, throughput=1))
    site.work("--workers", 2)
    id = flows.start({"kids": [{"items": ["slow"]}, {"items": ["bad", "a"]}, {"items": ["b"]}]})
    assert "is dead" in flows.wait(id, "failed")["error"]
    site.wait_counts(waiting=0, running=1, dead=1)
    dead = site.json("jobs", "--state", "dead")[0]
    assert "queue workflow retry" in site.run("retry", dead["id"], status=1).stderr
    site.open_gate("go")
    site.wait_counts(running=0, succeeded=1)
    site.open_gate("mended")
    flows.run("retry", dead["run"])
    run = flows.wait(id)
    assert [kid["out"] for kid in run["state"]["out"]] == [[["slow"]], [["bad"], ["a"]], [["b"]]]
    assert flows.starts() == {"each": 5} and run["budget"]["max_cost_units"]["used"] == 5
    assert site.job(dead["id"])["state"] == "succeeded"


@pytest.mark.parametrize("remove", ["cancel", "purge"])
def test_a_run_whose_job_is_removed_fails_and_can_be_retried(flows, site, remove):
    flows.configure(workflow("w", EACH), handler("each", "p['item']"))
    id = flows.start({"items": [1, 2, 3]})
    site.run(remove, *([site.json("jobs")[1]["id"]] if remove == "cancel" else ["--state", "waiting", "--yes"]))
    run = flows.status(id)
    assert "was cancelled" in run["error"] and run["budget"]["max_cost_units"]["used"] == 0 == unfinished_jobs(site)
    flows.run("retry", id)
    assert flows.finish(id)["state"]["out"] == [1, 2, 3]


def test_cancel_ends_a_whole_tree_and_purge_leaves_nothing(flows, site):
    flows.configure(workflow("w", KIDS), workflow("kid", EACH), handler("each", "gate('never')"))
    supervisor = site.work("--workers", 2)
    id = flows.start({"kids": [{"items": list(range(300))}] + [{"items": [1]}] * 150})
    site.wait_counts(waiting=448, running=2)
    flows.run("purge", id, status=1)
    flows.run("cancel", id)
    assert unfinished_jobs(site) == 0 and len(flows.listed("--status", "cancelled")) == 152
    flows.run("cancel", id, status=1)
    flows.run("retry", id, status=1)
    supervisor.stop()
    flows.run("purge", id)
    left = {key.split(":")[1] for key in site.redis.client.keys()}
    assert not left & {"runs", "run_index", "run_tallies", "state", "steps", "work", "results", "children", "moves",
                       "walks", "runs_ended"}
