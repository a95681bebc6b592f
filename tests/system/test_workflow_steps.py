"""How a run goes from step to step, and what its jobs are given."""
import json
import re
import signal
import subprocess

import pytest
from flows import EACH, KIDS, does, handler, workflow
from harness import wait_until
from harness.site import PROJECT

REVIEW = 'name = "review", handler = "review", on = { yes = "done", no = "review" }'
DONE = 'name = "done", end = true'


def test_the_example_runs_its_pipelines_and_stops_its_runaway(site):
    done = subprocess.run([PROJECT / "examples/workflows/run.sh"], env=site.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "waits for approve or reject" in done.stdout
    assert "6 findings on tides, approved by the editor" in done.stdout
    assert "max_started_workflows: the limit" in done.stdout and "└─" in done.stdout
    assert done.stderr.count(" 200 ") == 7 and " 429 " not in done.stderr
    steps = "read +succeeded .* 4 +1 ", "translate +failed", "second_provider +succeeded", "approval +failed"
    assert re.search(".*\n".join(steps), done.stdout)
    charged, *afterwards = done.stdout.splitlines()[-3:]
    assert (charged, sorted(afterwards)) == ("charged 4 credits", [
        "refunded 4 credits", 'told the customer: step "approval": timeout: it waited 1s for approve'])


@pytest.mark.parametrize("mode", ["exec", "warm"])
def test_a_large_state_reaches_every_item_whole_and_each_worker_once(flows, site, mode):
    flows.configure(workflow("w", does("first"), EACH, does("last")), handler("last", mode=mode),
                    handler("first", "{'size': len(p['pad']), '_note': 1}", mode),
                    handler("each", "[p['item'], len(p['state']['pad']), sorted(p['state'])]", mode))
    pad, items = "x" * 1_500_000, [2**70 + n for n in range(12)]
    id = flows.start({"items": items, "pad": pad})
    sent = site.redis.client.info()["total_net_output_bytes"]
    site.drain("--workers", 1)
    # The three jobs' states, and those that the five moves read.
    assert site.redis.client.info()["total_net_output_bytes"] - sent < 9 * len(pad)
    out = [[item, len(pad), ["pad", "size"]] for item in items]
    assert flows.status(id)["state"] == {"items": items, "pad": pad, "size": len(pad), "out": out}


def test_an_items_output_that_is_not_json_is_kept_as_a_string(flows):
    flows.configure(workflow("w", EACH), handler("each", "p['item']"))
    run = flows.finish(flows.start({"items": ["hello\n", "", " [1, 2.50] "]}))
    assert run["state"]["out"] == ["hello\n", "", [1, 2.5]]


def test_the_options_of_a_run_and_of_its_steps_reach_the_jobs_of_its_children(flows, site):
    steps = does("a"), 'name = "b", handler = "a", queue = "own", cost_units = 7, tokens = 9'
    flows.configure(workflow("w", KIDS), workflow("kid", *steps), handler("a", "{env['QUEUE_STEP']: env['QUEUE_RUN']}"))
    run = flows.finish(flows.start({"kids": [{}]}, "--group", "acme", "--queue", "q", "--priority", 3))
    child = run["children"][0]["id"]
    assert run["state"]["out"] == [{"a": child, "b": child}] and run["budget"]["max_cost_units"]["used"] == 8
    keys = "run", "queue", "group", "priority", "cost", "tokens"
    assert [[job[key] for key in keys] for job in site.json("jobs")] == [
        [child, "q", "acme", 3, None, None], [child, "own", "acme", 3, 7, 9]]


@pytest.mark.parametrize("group, other_limit, running, setting", [
    ({}, 2, 3, "the step's concurrency_limit"),
    ({"concurrency_group": "g"}, 4, 3, "the step's concurrency_limit"),
    ({"concurrency_group": "g"}, 2, 2, "handlers.other.concurrency_limit")])
def test_a_steps_limit_replaces_only_its_own_handlers(flows, site, group, other_limit, running, setting):
    flows.configure(workflow("w", EACH + ", concurrency_limit = 3"),
                    handler("each", "gate('go')", concurrency_limit=1, **group),
                    handler("other", concurrency_limit=other_limit, **group))
    id = flows.start({"items": [1, 2, 3, 4]})
    site.work("--workers", 4)
    flows.wait_starts(each=running)
    waiting = site.json("jobs", "--state", "waiting")
    assert len(waiting) == 4 - running and setting in site.json("why", waiting[0]["id"])["message"]
    site.open_gate("go")
    flows.wait(id)


@pytest.mark.parametrize("output, said", [
    ("[1, 2]", "not a JSON object"), ("oops", "bad JSON"), ('{"_next_step": "aa"}', 'no step "aa"'),
    ('{"_next_step": 3}', "must be a string")])
def test_an_unusable_output_fails_the_run_and_a_retry_asks_again(flows, site, output, said):
    flows.configure(workflow("w", does("a")), handler("a", f"None if is_open('mended') else {output!r}"))
    id = flows.start()
    error = flows.finish(id, "failed")["error"]
    assert output in error and said in error
    site.open_gate("mended")
    flows.run("retry", id)
    assert flows.finish(id)["budget"]["max_transitions"]["used"] == 1


def test_bad_input_is_refused_before_there_is_a_run(flows):
    flows.configure(workflow("review", DONE))
    assert "not a JSON object" in flows.run("start", "review", "[]", status=2).stderr
    assert 'did you mean "review"' in flows.run("start", "reviw", status=2).stderr
    assert "no run" in flows.run("status", "nothing", status=1).stderr
    assert flows.listed() == []


def test_a_signal_is_kept_while_the_action_runs_and_a_second_is_refused(flows, site):
    flows.configure(workflow("w", REVIEW, DONE), handler("review", "gate('go') or {'seen': 1}"))
    site.work("--workers", 1)
    id = flows.start()
    assert "it takes no, yes" in flows.run("signal", id, "maybe", status=2).stderr
    flows.run("signal", id, "yes", '{"by": "me", "_next_step": "review"}')
    assert "already" in flows.run("signal", id, "no", status=1).stderr
    site.open_gate("go")
    assert flows.wait(id)["state"] == {"seen": 1, "by": "me"}
    flows.run("signal", id, "yes", status=1)


def test_an_action_can_raise_the_event_itself(flows):
    flows.configure(workflow("w", REVIEW, DONE),
                    handler("review", "{'n': p['n'] + 1, '_event': ['no', 'yes'][p['n']]}"))
    run = flows.finish(flows.start({"n": 0}))
    assert [entry["step"] for entry in run["timeline"]] == ["review", "review", "done"]


def test_any_client_can_start_signal_and_read_a_run(flows, site):
    flows.configure(workflow("w", 'name = "ask", on = { yes = "done" }', DONE))
    site.status()
    id = site.redis.fcall("queue_start", "w", '{"n": 1}', "idempotency_key", "k")
    bad = site.redis.fcall("queue_start", "w", "{")
    assert site.redis.fcall("queue_start", "w", "{}", "idempotency_key", "k") == id
    site.redis.fcall("queue_signal", id, "yes", '{"m": 2}')
    site.drain()
    fields = site.redis.fcall("queue_run", id)
    assert dict(zip(fields[::2], fields[1::2])) == {
        "id": id, "workflow": "w", "status": "succeeded", "step": "done", "state": '{"n":1,"m":2}', "error": None}
    assert "bad JSON" in flows.wait(bad, "failed")["error"]
    for call in (("queue_start", "other", "{}"), ("queue_run", "nothing"), ("queue_signal", id, "yes")):
        with pytest.raises(Exception, match="^QUEUE_INPUT"):
            site.redis.fcall(*call)


def test_a_run_keeps_its_definition_and_a_start_without_one_gets_the_last_published(flows, site):
    def define(version, file="queue.toml"):
        flows.configure(workflow("w", f'name = "ask", on = {{ yes = "{version}" }}', f'name = "{version}", end = true',
                                 version=version), file=file)

    def published():
        return flows.status(site.redis.fcall("queue_start", "w", "{}"))["version"]

    define("v1")
    first = site.work()
    old = flows.start()
    define("v2", "other.toml")
    assert flows.status(flows.start({}, "--config", "other.toml"))["version"] == "v2" and published() == "v1"
    second = site.work("--config", "other.toml")
    assert published() == "v2"
    define("v3")
    first.signal(signal.SIGHUP)
    wait_until(published, lambda version: version == "v3")
    first.stop(), second.stop()
    assert published() == "v3"
    flows.run("signal", old, "yes")
    assert flows.status(old)["step"] == "v1"


def test_wait_prints_the_final_state_and_a_key_lasts_with_no_retention(flows, site):
    flows.configure('[retention]\nsucceeded = "0s"\n', workflow("w", KIDS), workflow("kid", EACH),
                    handler("each", "p['item'] + 1"))
    site.work("--workers", 2)
    state = json.loads(flows.run("start", "w", '{"kids": [{"items": [1, 2]}]}', "--wait").stdout)
    assert state["out"] == [{"items": [1, 2], "out": [2, 3]}]
    id = flows.start({}, "--idempotency-key", "k")
    wait_until(flows.listed, lambda runs: runs == [])
    assert flows.start({}, "--idempotency-key", "k") == id
