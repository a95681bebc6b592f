"""Handlers that stay, and take jobs as JSON lines."""
import json
import os
import signal
import sys

import pytest

from harness import EXEC, WARM, is_running, peak_concurrency, wait_until, wait_until_gone

# Answers each job with the line that it came in, and what it knows of its descriptors.
MIRROR = """
import json, os, stat
pipes = [stat.S_ISFIFO(os.fstat(each).st_mode) for each in (3, 4)]
descriptors = sorted(os.listdir("/proc/self/fd"))
for line in open(3, encoding="utf-8", newline="\\n"):
    print("a stray print", flush=True)
    result = {"line": line, "pipes": pipes, "descriptors": descriptors, "stdin": os.read(0, 1).decode()}
    os.write(4, json.dumps({"id": json.loads(line)["id"], "ok": True, "result": result}).encode() + b"\\n")
open("saw-end-of-file", "w")
"""
OTHER = f"[handlers.other]\n{EXEC}\n"


def warm(site, settings="", before=""):
    site.configure(f"{before}\n[handlers.job]\n{WARM}\n{settings}")


def python(site, source, settings=""):
    site.configure(f'[handlers.job]\ncommand = {json.dumps([sys.executable, "-c", source])}\nmode = "warm"\n{settings}')


def push_scripts(site, *scripts):
    return site.push_many({"payload": script} for script in scripts)


def test_a_job_is_one_line_with_its_digits_and_key_order(site):
    python(site, MIRROR, "max_attempts = 4")
    payload = '{\n "z": 12345678901234567890123,\r\n "a": [1.10, -0, 1E400, "x\\n\u2028é"], "e": {}}'
    full = site.run("push", "job", payload, "--queue", 'a "b"', "--group", "g\\h").stdout.strip()
    empty = site.run("push", "job").stdout.strip()
    assert "a stray print" in site.drain("--workers", 1).stderr
    seen = json.loads(site.job(full)["result"])
    assert seen["line"].endswith('"payload":{"z":12345678901234567890123,"a":[1.10,-0,1E400,"x\\n\u2028é"],"e":{}}}\n')
    assert json.loads(seen["line"]).items() >= {"id": full, "queue": 'a "b"', "group": "g\\h"}.items()
    assert (seen["pipes"], seen["descriptors"], seen["stdin"]) == ([True, True], list("012345"), "")
    assert json.loads(json.loads(site.job(empty)["result"])["line"]) == {
        "id": empty, "attempt": 1, "max_attempts": 4, "queue": "default", "handler": "job", "payload": None}
    assert (site.folder / "saw-end-of-file").exists()


def test_a_payload_that_is_not_json_is_dead_and_harms_no_other(site):
    warm(site)
    bad = [site.run("push", "job", "-", stdin=text).stdout.strip() for text in (b"hello", b"{} {}", b'"\xff"')]
    good = site.push()
    site.drain()
    assert all(job["state"] == "dead" and "JSON" in job["error"] for job in map(site.job, bad))
    assert [run.id for run in site.runs()] == [good]


def test_the_process_starts_on_first_need_and_serves_every_job(site):
    warm(site, before=OTHER)
    supervisor = site.work("--workers", 1, "--log-level", "debug")
    site.overtake("other")
    supervisor.wait_log("job succeeded")
    assert "warm handler started" not in supervisor.log()
    push_scripts(site, *[{}] * 50)
    site.wait_counts(succeeded=51)
    assert len({run.pid for run in site.runs()}) == 1


def test_it_has_up_to_concurrency_jobs_and_may_answer_in_any_order(site):
    warm(site, "concurrency = 3")
    ids = push_scripts(site, *({"gate": name} for name in "abcde"))
    site.work("--workers", 1)
    site.wait_runs(3)
    site.open_gate("c")
    site.wait_state(ids[2], "succeeded")
    site.wait_runs(4)
    assert site.job(ids[0])["state"] == "running"
    for name in "abde":
        site.open_gate(name)
    site.wait_counts(succeeded=5)
    assert peak_concurrency(site.runs()) == 3


def test_large_jobs_and_replies_cross_without_blocking(site):
    warm(site, "concurrency = 4")
    ids = push_scripts(site, *["x" * 3_000_000] * 4)
    site.drain("--workers", 1)
    assert [len(site.job(id)["result"]) for id in ids] == [3_000_002] * 4


@pytest.mark.parametrize("reply, attempts", [({}, 2), ({"retry": False}, 1)])
def test_a_failure_keeps_its_error_and_the_process(site, reply, attempts):
    warm(site, "max_attempts = 2\nbackoff = 0")
    failing, _ = push_scripts(site, {"reply": {"ok": False, "error": "no such document", **reply}}, {})
    site.drain("--workers", 1)
    assert site.job(failing).items() >= {"state": "dead", "attempts": attempts, "error": "no such document"}.items()
    assert len({run.pid for run in site.runs()}) == 1


def test_retry_after_waits_that_long_and_uses_no_attempt(site):
    warm(site, 'max_attempts = 1\nbackoff = "1h"')
    site.push({"reply": {"ok": False, "retry_after": "200ms"}})
    site.work()
    first, second, third = site.wait_runs(3)[:3]
    assert third.attempt == 1 and min(second.started - first.ended, third.started - second.ended) >= 0.2


def test_pause_holds_the_handlers_group_for_that_long(site):
    warm(site, 'concurrency_group = "api"', f'[handlers.sibling]\n{WARM}\nconcurrency_group = "api"\n'
                                            f'[handlers.stranger]\n{WARM}')
    site.work()
    asked = site.push({"reply": {"ok": False, "retry_after": "1h", "pause": True}}, group="tenant")
    site.wait_state(asked, "delayed")
    assert site.wait_reason(site.push(handler="sibling"), "paused")["subject"] == "api"
    site.wait_state(site.push(handler="stranger", group="tenant"), "succeeded")


def test_a_pause_ends_by_itself(site):
    warm(site, 'concurrency_group = "api"')
    _, behind = push_scripts(site, {"reply": {"retry_after": "500ms", "pause": True}}, {})
    site.work("--workers", 1)
    site.wait_state(behind, "succeeded")
    first, second = site.runs()
    assert second.started - first.ended >= 0.5


def test_a_pause_also_holds_the_jobs_that_were_taken_ahead(site):
    warm(site, 'concurrency_group = "api"', OTHER)
    site.work("--workers", 1)
    push_scripts(site, *[{}] * 300)
    site.wait_counts(succeeded=300)
    asked, *behind = push_scripts(site, {"reply": {"ok": False, "retry_after": "1h", "pause": True}}, *[{}] * 20)
    site.wait_state(asked, "delayed")
    site.overtake("other")
    assert site.status()["jobs"]["waiting"] == len(behind)


@pytest.mark.parametrize("used, started", [(10, 3), (100, 1)])
def test_tokens_corrects_the_charge(site, used, started):
    warm(site, 'concurrency_group = "api"\ntokens = 60', OTHER + '[groups.api]\ntoken_rate = "100/1h"')
    site.work()
    # One at a time, since a backlog that does not fit the window would be spread over it.
    for count in range(1, 4):
        push_scripts(site, {"reply": {"tokens": used}})
        site.wait_counts(succeeded=min(count, started))
    site.overtake("other")
    assert len(site.runs()) == started


@pytest.mark.parametrize("concurrency", [1, 4])
def test_max_jobs_replaces_the_process(site, concurrency):
    warm(site, f"concurrency = {concurrency}", "[pool]\nmax_jobs = 3")
    ids = push_scripts(site, *[{}] * 9)
    site.drain("--workers", 1)
    pids = [run.pid for run in site.runs()]
    assert sorted(map(pids.count, set(pids))) == [3, 3, 3]
    assert {site.job(id)["attempts"] for id in ids} == {1}


FAULTS = {
    "exit": ({"exit": 3, "stderr": "boom\n"}, "status 3: boom"),
    "clean exit": ({"exit": 0}, "status 0"),
    "signal": ({"signal": signal.SIGKILL}, "SIGKILL"),
    "not JSON": ({"reply": "Traceback"}, "Traceback"),
    "unknown id": ({"reply": {"id": "nobody"}}, "nobody"),
    "no ok": ({"reply": {"ok": None}}, '"ok"'),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_with_one_job_in_flight_fails_that_attempt(site, fault):
    script, cause = FAULTS[fault]
    warm(site, "max_attempts = 1")
    culprit, after = push_scripts(site, script, {})
    site.drain("--workers", 1)
    assert site.job(culprit)["state"] == "dead" and cause in site.job(culprit)["error"]
    assert site.job(after)["state"] == "succeeded"


@pytest.mark.parametrize("fault", ["exit", "not JSON"])
def test_a_fault_among_several_jobs_blames_none_until_each_has_run_alone(site, fault):
    warm(site, "concurrency = 4\nmax_attempts = 1")
    culprit, *others = push_scripts(site, {"gate": "fault", **FAULTS[fault][0]}, *[{"gate": "rest", "sleep": 0.1}] * 2)
    site.work("--workers", 1)
    first = site.wait_runs(3)[0]
    site.open_gate("fault")
    wait_until_gone([first.pid])
    site.open_gate("rest")
    site.wait_counts(succeeded=2, dead=1)
    assert [site.job(id)["attempts"] for id in (culprit, *others)] == [1, 1, 1]
    assert len(site.runs()) == 6 and peak_concurrency(site.runs()[3:]) == 1


def test_a_process_that_exits_between_jobs_costs_none_an_attempt(site):
    python(site, "import json, os, time; job = json.loads(open(3).readline());"
                 "os.write(4, json.dumps({'id': job['id'], 'ok': True}).encode() + b'\\n'); time.sleep(0.1)",
           "max_attempts = 1")
    push_scripts(site, *[{}] * 3)
    site.drain("--workers", 1)
    assert site.status()["jobs"]["succeeded"] == 3


def test_an_idle_process_that_dies_is_replaced_when_next_needed(site):
    warm(site, "max_attempts = 1")
    supervisor = site.work("--workers", 1)
    site.wait_state(site.push(), "succeeded")
    os.kill(site.runs()[0].pid, signal.SIGKILL)
    supervisor.wait_log("idle warm handler ended")
    site.wait_state(site.push(), "succeeded")


def test_a_timeout_alone_ends_the_process(site):
    warm(site, 'timeout = "1s"\nmax_attempts = 1')
    id = site.push({"gate": "never"})
    site.work("--workers", 1)
    assert "timeout" in site.wait_state(id, "dead")["error"]
    assert not any(is_running(run.pid) for run in site.runs())


def test_a_timeout_among_several_lets_the_others_finish(site):
    warm(site, 'concurrency = 3\ntimeout = "4s"\nmax_attempts = 1')
    site.work("--workers", 1)
    stuck = site.push({"gate": "never"})
    site.wait_runs(1)
    site.wait_state(site.push({"sleep": 2}), "succeeded")
    outlasting = site.push({"sleep": 2.2})
    assert "timeout" in site.wait_state(stuck, "dead")["error"]
    assert site.wait_state(outlasting, "succeeded")["interruptions"] == 0


def test_a_cancel_among_several_holds_its_limit_until_the_others_finish(site):
    warm(site, "concurrency = 4", "[groups.one]\nconcurrency_limit = 1")
    cancelled, behind = site.push_many([{"payload": {"gate": "never"}, "group": "one"}, {"group": "one"}])
    other = site.push({"gate": "other"})
    site.work("--workers", 1)
    old = site.wait_runs(2)[0].pid
    site.run("cancel", cancelled)
    # Once the worker has heard of the cancel, new jobs go to a new process.
    wait_until(lambda: site.wait_state(site.push(priority=-100), "succeeded") and site.runs()[-1].pid != old)
    assert is_running(old) and site.job(behind)["state"] == "waiting"
    site.open_gate("other")
    site.wait_state(behind, "succeeded")
    assert not is_running(old)
    assert (site.job(cancelled)["state"], site.job(other)["interruptions"]) == ("cancelled", 0)


def test_the_others_get_only_shutdown_grace_and_lose_no_attempt(site):
    warm(site, "concurrency = 2\nmax_attempts = 1", '[pool]\nshutdown_grace = "1h"')
    cancelled, other = push_scripts(site, {"gate": "never"}, {"gate": "other"})
    site.work("--workers", 1, "--shutdown-grace", "200ms")
    site.wait_runs(2)
    site.run("cancel", cancelled)
    again = site.wait_runs(3)[2]
    assert (again.id, again.attempt) == (other, 1)
    site.open_gate("other")
    assert site.wait_state(other, "succeeded")["interruptions"] == 1


def test_a_process_that_ignores_end_of_file_is_ended(site):
    python(site, MIRROR + "open('pid', 'w').write(str(os.getpid())); import time; time.sleep(600)")
    site.push()
    site.drain()
    assert not is_running(int(wait_until((site.folder / "pid").read_text)))
