"""What a job says while it runs: progress and log lines."""
import json
import sys

import pytest

from harness import Site, Started, wait_until

# Writes each line of the payload's `say` so many `times`, replies at the gate, and then writes those of `late`.
TALKER = """
import json, os, threading, time
replies, lock = open(4, "w"), threading.Lock()
def write(job, line):
    with lock:
        print(json.dumps({"id": job["id"], **line}), file=replies, flush=True)
def serve(job):
    script = job["payload"]
    for line in script.get("say", []) * script.get("times", 1) + script.get("last", []):
        write(job, line)
    while "gate" in script and not os.path.exists("gates/" + script["gate"]):
        time.sleep(0.02)
    write(job, {"ok": True, "log": "no line", "result": os.getpid()})
    for line in script.get("late", []):
        write(job, line)
for line in open(3):
    threading.Thread(target=serve, args=[json.loads(line)]).start()
"""
WARM_TALKER = f'command = {json.dumps([sys.executable, "-c", TALKER])}\nmode = "warm"\nconcurrency = 150'
EXEC_TALKER = """command = '''
queue progress '{"n": 12345678901234567890}' --log 'opened "it"' 2>/dev/null >/dev/null
until [ -e gates/go ]; do sleep 0.02; done'''"""


def events(pool: Started, text: str) -> list[dict]:
    return [json.loads(line) for line in pool.log().splitlines() if text in line]


@pytest.mark.parametrize("handler", [WARM_TALKER, EXEC_TALKER], ids=["warm", "exec"])
def test_progress_and_log_lines_are_seen_while_the_job_runs(site: Site, handler: str) -> None:
    site.configure(f"[handlers.job]\n{handler}")
    pool = site.work("--log-format", "json")
    progress = {"n": 12345678901234567890}
    script = {"say": [{"progress": progress}, {"log": 'opened "it"'}], "gate": "go"}
    waiter = site.start("push", "job", json.dumps(script), "--group", "tenant:a", "--wait")
    waiter.wait_log('progress: {"n":12345678901234567890}\n')
    (job,) = site.json("jobs")
    assert job["progress"] == site.job(job["id"])["progress"] == progress
    assert "12345678901234567890" in site.run("job", job["id"]).stdout
    (event,) = wait_until(lambda: events(pool, "opened"))
    assert event.items() >= {"job": job["id"], "handler": "job", "group": "tenant:a", "text": 'opened "it"'}.items()
    site.open_gate("go")
    assert waiter.wait() == 0
    assert site.job(job["id"])["progress"] is None and events(pool, "no line") == []


def test_a_flood_of_progress_is_few_calls_and_each_jobs_last_word_arrives(site: Site) -> None:
    site.configure(f"[handlers.job]\n{WARM_TALKER}")
    site.push_many({"payload": {"say": [{"progress": "early"}], "times": 100, "last": [{"progress": n}], "gate": "go"}}
                   for n in range(150))
    with site.redis.client.monitor() as monitor:
        site.work("--workers", 1)
        wait_until(lambda: [job["progress"] for job in site.json("jobs", "--limit", 150)],
                   lambda seen: seen == list(range(150)))
        site.redis.call("ECHO", "enough")
        times = []
        while "enough" not in (command := monitor.next_command())["command"]:
            times += [command["time"]] if "_progress " in command["command"] else []
    assert len(times) >= 2 and min(b - a for a, b in zip(times, times[1:])) >= 0.24
    site.open_gate("go")


def test_late_large_and_odd_updates_harm_no_job(site: Site) -> None:
    site.configure(f"[handlers.job]\n{WARM_TALKER}")
    pool = site.work("--workers", 1, "--log-format", "json")
    first = site.push({"say": [{"progress": None}, {"log": None}, {"log": {"odd": 1}}, {"progress": "x" * 3000},
                               {"log": "é" * 3000}], "late": [{"progress": 1}, {"log": "too late"}]})
    pool.wait_log("too late")
    assert [event["text"] for event in events(pool, "job log")] == ['{"odd": 1}', "é" * 1024]
    assert len(events(pool, "progress is too large")) == 1
    assert site.wait_state(site.push({}), "succeeded")["result"] == site.wait_state(first, "succeeded")["result"]


def test_a_flood_of_log_lines_is_logged_in_part(site: Site) -> None:
    site.configure(f"[handlers.job]\n{WARM_TALKER}")
    log = site.run("run", "job", json.dumps({"say": [{"log": "é" * 1024}], "times": 6000})).stderr
    assert "log lines left out" in log and 1000 < log.count("job log") < 6000


def test_the_command_says_what_it_needs(site: Site) -> None:
    assert "only in an exec job" in site.run("progress", "5", status=2).stderr
    assert "VALUE or --log" in site.run("progress", status=2).stderr
    assert "the limit is 2048" in site.run("progress", "x" * 3000, status=2).stderr


def test_an_update_without_the_key_or_for_another_job_is_ignored(site: Site) -> None:
    site.configure("""[handlers.job]\ncommand = '''
QUEUE_PROGRESS=${QUEUE_PROGRESS%?}x queue progress --log "no key"
QUEUE_JOB_ID=other queue progress --log "other job"
queue progress "page 3" --log "heard"'''""")
    log = site.run("run", "job").stderr
    assert log.count("job log") == 1 and "heard" in log and 'progress: "page 3"' in log
