"""What a job remembers of its attempts, and who is told of its death."""
import json
import os
import signal
import socket

import pytest

from harness import EXEC, WARM, Site, wait_until

# Fails with a long traceback, whose last line is the payload with @ as the attempt.
TRACEBACK = """
[handlers.job]
command = '''cause=$(sed "s/@/$QUEUE_ATTEMPT/"); yes é | head -n 900 | tee /dev/stderr; echo "$cause" >&2; exit 1'''
backoff = "1ms"
max_attempts = 13
"""
ALERT = '[handlers.alert]\ncommand = ["cat"]\n'


def outcomes(site: Site, id: str) -> list[tuple[str, str | None]]:
    return [(attempt["outcome"], attempt["error"]) for attempt in site.job(id)["history"]]


def alerts(site: Site) -> list[dict]:
    return [site.job(job["id"]) for job in site.json("jobs") if job["handler"] == "alert"]


def test_the_first_and_the_last_ten_attempts_keep_their_causes(site: Site) -> None:
    site.configure(TRACEBACK)
    varied, same = site.push("KeyError @"), site.push("disk full")
    site.drain()
    site.work()
    job = site.wait_state(varied, "dead")
    assert [attempt["outcome"] for attempt in job["history"]] == ["failed"] * 10 + ["dead"]
    for number, attempt in zip([1, *range(4, 14)], job["history"], strict=True):
        assert attempt["error"].startswith("exited with status 1") and f'"KeyError {number}"' in attempt["error"]
    assert max(len(attempt["error"].encode()) for attempt in job["history"][:-1]) < 700
    assert job["history"][-1]["error"] == job["error"]
    assert ['"disk full"' in attempt["error"] for attempt in site.wait_state(same, "dead")["history"]] == [True] * 11
    flat = site.redis.fcall("queue_job", varied)
    assert json.loads(dict(zip(flat[::2], flat[1::2]))["history"]) == job["history"]
    assert site.run("job", varied).stdout.count(socket.gethostname()) >= 11


@pytest.mark.parametrize("mode", [EXEC, WARM])
def test_a_success_has_its_host_and_times_however_it_was_pushed(site: Site, mode: str) -> None:
    site.configure(f"[handlers.job]\n{mode}")
    script = {"sleep": 0.05}
    ids = [site.push(script), site.push(script, group="a"), site.push(script, cost=2)]
    assert site.job(ids[0])["history"] == []
    site.work()
    awaited = site.json("push", "job", '{"sleep": 0.05}', "--wait")
    for job in [awaited, *(site.wait_state(id, "succeeded") for id in ids)]:
        (attempt,) = job["history"]
        assert (attempt["outcome"], attempt["error"], attempt["host"]) == ("succeeded", None, socket.gethostname())
        assert job["pushed_at_ms"] <= attempt["started_at_ms"] <= attempt["ended_at_ms"] - 49


def test_interruptions_name_their_causes_and_are_no_errors(site: Site) -> None:
    site.configure()
    id = site.push({"gate": "never"})
    pool = site.work("--workers", 1, "--shutdown-grace", 0)
    site.wait_runs(1)
    assert site.job(id)["host"] == socket.gethostname()
    pool.stop()
    pool = site.work("--workers", 1)
    site.wait_runs(2)
    os.kill(wait_until(lambda: site.pool(pool)["workers"])[0]["pid"], signal.SIGKILL)
    site.wait_runs(3)
    site.run("cancel", id)
    assert outcomes(site, id) == [("interrupted", "shutdown"), ("died", "its worker died"),
                                  ("interrupted", "cancelled")]
    assert site.job(id)["error"] is None


def test_each_death_pushes_one_job_and_a_retry_keeps_the_history(site: Site) -> None:
    site.configure(f'[queues.q]\nmax_waiting = 1\n[handlers.job]\n{EXEC}\non_dead = "alert"\n{ALERT}')
    id = site.push({"exit": 65, "stderr": 'no "row"\n' * 200}, queue="q", group='a "b"')
    site.push()
    site.run("cancel", site.push(delay="1h"))
    site.drain()
    (alert,) = alerts(site)
    assert (alert["queue"], alert["group"]) == ("q", 'a "b"')
    assert json.loads(alert["result"]) == {"id": id, "handler": "job", "queue": "q", "group": 'a "b"',
                                           "error": site.job(id)["error"], "attempts": 1}
    site.run("retry", id)
    site.drain()
    assert len(alerts(site)) == 2
    assert [outcome for outcome, _ in outcomes(site, id)] == ["dead", "dead"]


def test_the_death_of_the_job_that_tells_pushes_none(site: Site) -> None:
    site.configure('[handlers.job]\ncommand = "exit 65"\non_dead = "job"')
    site.push()
    site.drain()
    assert [job["state"] for job in site.json("jobs")] == ["dead", "dead"]


def test_a_death_in_the_middle_of_a_claim_is_told_too(site: Site) -> None:
    site.configure(f'[handlers.job]\n{EXEC}\non_dead = "alert"\n{ALERT}')
    id = site.push("x" * 5000)
    site.redis.call("HDEL", "{queue}:blobs", id)
    site.drain()
    (told,) = [json.loads(alert["result"]) for alert in alerts(site)]
    assert (told["id"], told["group"], told["attempts"]) == (id, None, 0) and "gone" in told["error"]


def test_on_dead_must_name_a_handler(site: Site) -> None:
    site.configure(f'[handlers.job]\n{EXEC}\non_dead = "alret"\n{ALERT}')
    checked = site.run("check", status=2)
    assert 'unknown handler "alret"' in checked.stdout + checked.stderr
