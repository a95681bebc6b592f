"""Finding runs, acting on many, and what `status` and `graph` show."""
import json
import re

import pytest
from flows import EACH, KIDS, does, handler, workflow

ASK = 'name = "ask", on = { again = "ask" }'


def act(site, *words):
    """Returns the report, which a dry run must have foretold without changing anything."""
    before = site.json("workflow", "list")
    foretold = site.json("workflow", *words, "--dry-run")
    assert site.json("workflow", "list") == before
    report = site.json("workflow", *words)
    assert foretold == report | {"dry_run": True}
    return report


def test_selectors_reach_just_the_runs_that_match_and_parents_go_first(flows, site):
    flows.configure(workflow("w", KIDS, on_failure="a"), workflow("kid", ASK), workflow("dies", does("a")),
                    handler("a", "None if is_open('mended') else exit(65)"))
    groups = "acme", "acme corp"
    trees = {group: flows.start({"kids": [{}, {}]}, "--group", group) for group in groups}
    dead = {group: flows.start({}, "--group", group, name="dies") for group in groups}
    site.drain()
    assert [run["parent"] for run in flows.listed("--group", "acme", "--status", "waiting")] == [trees["acme"]] * 2

    report = act(site, "cancel", "--group", "acme")
    assert (report["cancelled"], report["left"], report["runs"][0]) == (3, 0, trees["acme"])
    assert [run["group"] for run in flows.listed("--status", "cancelled")] == ["acme"] * 3
    site.open_gate("mended")
    assert act(site, "retry", "--workflow", "dies", "--group", "acme corp")["runs"] == [dead["acme corp"]]
    assert act(site, "purge", "--workflow", "kid", "--yes") == {"purged": 0, "left": 2, "dry_run": False, "runs": []}
    assert act(site, "purge", "--group", "acme", "--yes")["purged"] == 4
    assert {run["group"] for run in flows.listed()} == {"acme corp"}


def test_a_retry_of_many_resumes_each_run_of_a_tree_once_and_says_what_it_left(flows, site):
    flows.configure(workflow("w", KIDS), workflow("kid", EACH), handler("each", "exit(65)"), handler("a"),
                    workflow("undoes", does("a") + ', compensate = "a"', does("each")))
    flows.start({"kids": [{"items": [1]}, {"items": [2]}]})
    undone = flows.start(name="undoes")
    site.drain()
    said = flows.run("retry", "--status", "failed", "--dry-run").stderr
    assert re.search(f"{undone}: .* has begun to compensate", said)
    report = act(site, "retry", "--status", "failed")
    assert (report["retried"], report["left"]) == (3, 1) and len(flows.listed("--status", "running")) == 3


@pytest.mark.parametrize("words, said", [
    ("cancel", "needs RUN"), ("cancel r --group g", "--group"), ("retry --status waiting", "failed"),
    ("purge --status failed", "--yes"), ("graph x", 'no workflow "x"')])
def test_a_command_that_is_unclear_does_nothing(flows, words, said):
    flows.configure(workflow("w", ASK))
    assert said in flows.run(*words.split(), status=2).stderr


def test_a_small_group_is_found_without_reading_other_runs(flows, site):
    flows.configure(workflow("w", ASK))
    rare = flows.start({}, "--group", "rare")
    with site.redis.client.pipeline(transaction=False) as pipeline:
        for _ in range(1000):
            pipeline.execute_command("FCALL", "queue_start", 1, "{queue}", "w", "{}", "group", "common")
        pipeline.execute()
    site.redis.call("CONFIG", "RESETSTAT")
    assert [run["id"] for run in flows.listed("--workflow", "w", "--group", "rare")] == [rare]
    assert site.redis.client.info("commandstats")["cmdstat_hget"]["calls"] < 100
    assert len(flows.listed("--group", "common")) == 1000


def test_status_shows_progress_jobs_and_what_holds_a_run_back(flows, site):
    flows.configure(workflow("w", does("a"), EACH + ", max_failures = 1", deadline="1h"), handler("a"),
                    handler("each", "gate('go') if p['item'] == 3 else p['item'] or exit(65)", concurrency_limit=1))
    site.work("--workers", 2)
    id = flows.start({"items": [0, 2, 3, 4, 5]})
    flows.wait_starts(each=3)
    jobs = [job["id"] for job in site.json("jobs", "--run", id, "--step", "each")]
    flows.start({})
    assert len(jobs) == 5 and len(site.json("jobs", "--run", id)) == 6
    text = flows.run("status", id).stdout
    assert "1 of 5 done, 1 failed, 1 running, 2 waiting" in text and f"{jobs[0]} and 4 more" in text
    assert site.json("why", jobs[-1])["message"] in text and re.search(r"(?m)^deadline .*/1h$", text)
    site.open_gate("go")


def test_status_marks_only_the_step_that_failed_and_shows_what_was_asked(flows):
    flows.configure(workflow("w", does("a"), EACH, max_for_each_items=2), handler("a"), handler("each"))
    id = flows.start({"items": [1, 2, 3]})
    assert [step["status"] for step in flows.finish(id, "failed")["timeline"]] == ["succeeded"]
    text = flows.run("status", id).stdout
    assert re.search(r"(?m)^a +succeeded .*\neach +failed +not entered$", text)
    assert re.findall(r"(?m)^(\w+) .*tripped: (.*)", text) == [("max_for_each_items", "asked for 3")]


def test_the_graph_has_every_route_and_keeps_names_as_text(flows):
    odd = json.dumps('"]; <b>#')
    flows.configure(workflow("w", f'{EACH}, max_failures = "2.5%", on_error = {odd}, compensate = "each"',
                             f'name = "ask", on = {{ go = "end" }}, timeout = "1d", on_timeout = {odd}',
                             'name = "end", end = true', f'name = {odd}, sleep = "1m"', on_failure="each"),
                    handler("each"), private=True)
    assert flows.run("graph", "w").stdout == """flowchart TD
  started([started])
  s0["each<br>each for each of items<br>2.5#37; may fail<br>undone by each"]
  s1{{"ask"}}
  s2["end"]
  s3["#34;#93;#59; #60;b#62;#35;<br>sleep 1m"]
  succeeded([succeeded])
  failed([failed])
  on_failure["each"]
  started --> s0
  s0 --> s1
  s0 -.->|"error"| s3
  s1 -->|"go"| s2
  s1 -.->|"timeout 1d"| s3
  s2 --> succeeded
  s3 --> succeeded
  failed -.->|"on_failure"| on_failure
"""
