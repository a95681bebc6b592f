"""How the pool grows, shrinks and mends itself."""
import json
import os
import signal
import time

import pytest

from harness import EXEC, WARM, is_running, peak_concurrency, wait_until, wait_until_gone
from store_calls import store_calls


def workers(site, supervisor):
    return [worker["pid"] for worker in site.pool(supervisor)["workers"]]


def wait_workers(site, supervisor, count):
    return wait_until(lambda: workers(site, supervisor), lambda pids: len(pids) == count)


def test_it_grows_to_its_maximum_and_shrinks_to_its_minimum(site):
    site.configure('[pool]\nidle_grace = "200ms"', lease="2s")
    supervisor = site.work("--min-workers", 2, "--max-workers", 4)
    wait_workers(site, supervisor, 2)
    assert site.pool(supervisor)["constraint"] == "min"
    site.push_many([{"payload": {"gate": "go"}}] * 6)
    site.wait_runs(4)
    site.wait_heartbeats()
    assert (len(site.runs()), site.pool(supervisor)["constraint"]) == (4, "max")
    assert [worker["running"] for worker in site.pool(supervisor)["workers"]] == [1] * 4
    grown = workers(site, supervisor)
    site.open_gate("go")
    site.wait_counts(succeeded=6)
    wait_until_gone(set(grown) - set(wait_workers(site, supervisor, 2)))


@pytest.mark.parametrize("settings, jobs, needed", [
    (EXEC, 6, 6), (f"{EXEC}\nconcurrency_limit = 2", 2, 2), (f"{WARM}\nconcurrency = 3", 6, 2),
], ids=["exec", "limit", "warm"])
def test_it_grows_only_as_far_as_the_jobs_that_could_start_need(site, settings, jobs, needed):
    site.configure(f"[handlers.job]\n{settings}", lease="2s")
    site.push_many([{"payload": {"gate": "go"}}] * 6 + [{"delay": "1h"}, {"handler": "elsewhere"}] * 5)
    supervisor = site.work("--max-workers", 10)
    site.wait_runs(jobs)
    site.wait_heartbeats()
    # A survey can count the jobs of a claim that is under way, which happens when warm processes turn ready together.
    assert needed <= len(workers(site, supervisor)) <= needed + ("warm" in settings)


def test_a_busy_worker_is_never_retired(site):
    site.configure("[pool]\nidle_grace = 0.05", lease="2s")
    slow, *_ = site.push_many([{"payload": {"gate": "go"}}, {}, {}])
    supervisor = site.work("--min-workers", 0, "--max-workers", 3)
    site.wait_counts(succeeded=2, running=1)
    wait_workers(site, supervisor, 1)
    site.wait_heartbeats()
    assert "workers=0" not in supervisor.log().partition("pool grows")[2]
    site.open_gate("go")
    assert site.wait_state(slow, "succeeded")["interruptions"] == 0


@pytest.mark.parametrize("settings", [EXEC, f"{WARM}\nconcurrency = 2"], ids=["exec", "warm"])
def test_it_shrinks_under_a_trickle(site, settings):
    site.configure(f'[pool]\nidle_grace = "1s"\n[handlers.job]\n{settings}')
    site.push_many([{"payload": {"gate": "go"}}] * 8)
    supervisor = site.work("--max-workers", 4)
    wait_workers(site, supervisor, 4)
    site.open_gate("go")

    def after_another_job():
        site.run("push", "job", "--wait")
        return workers(site, supervisor)

    wait_until(after_another_job, lambda pids: len(pids) == 1)


def test_from_zero_it_wakes_for_a_push_a_delayed_job_and_a_retry(site):
    site.configure(f'[pool]\nmin_workers = 0\nidle_grace = 0.05\n[handlers.job]\n{WARM}\nbackoff = "500ms"',
                   lease="2s")
    supervisor = site.work()
    site.wait_heartbeats(1)
    assert workers(site, supervisor) == [] and "pool grows" not in supervisor.log()
    for job in ({}, {"delay": "300ms"}, {"payload": {"exit": 1, "attempts": 1}}):
        site.wait_state(site.push_many([job])[0], "succeeded")
        wait_workers(site, supervisor, 0)
    wait_until_gone(run.pid for run in site.runs())


def test_idle_workers_do_not_poll(site):
    """Only the supervisor's look for a lost hint may come, 5 s after the last hint."""
    site.configure(lease="2s")
    supervisor = site.work("--workers", 6)
    wait_until(lambda: [worker["has_room"] for worker in site.pool(supervisor)["workers"]] == [True] * 6)
    before_last_hint = time.monotonic()
    site.wait_state(site.push(), "succeeded")
    site.wait_heartbeats()
    polls, watched_from = 0, time.monotonic()
    with store_calls(site) as calls:
        for name in calls:
            polls += name != "beat"
            if name == "beat" and time.monotonic() - watched_from > 2.2:
                break
    assert polls <= (time.monotonic() - before_last_hint) // 5


@pytest.mark.parametrize("settings", [EXEC, WARM], ids=["exec", "warm"])
def test_a_dead_worker_is_replaced_and_its_job_and_limit_come_back(site, settings):
    site.configure(f"[handlers.job]\n{settings}\nconcurrency_limit = 1\nmax_attempts = 1", lease="1h")
    id = site.push({"gate": "go"})
    supervisor = site.work("--workers", 1)
    site.wait_runs(1)
    os.kill(wait_workers(site, supervisor, 1)[0], signal.SIGKILL)
    first, second = site.wait_runs(2)
    assert not is_running(first.pid) and (second.id, second.attempt) == (id, 1)
    site.open_gate("go")
    assert site.wait_state(id, "succeeded")["interruptions"] == 1


def test_a_job_that_kills_its_worker_is_dead_after_five_deaths_and_spares_the_other_workers(site):
    site.configure('[handlers.killer]\ncommand = "echo >> deaths; kill -KILL $PPID; sleep 600"')
    killer = site.push(handler="killer")
    bystander = site.push({"gate": "go"}, priority=1)
    supervisor = site.work("--workers", 2)
    site.wait_runs(1)
    assert "died" in site.wait_state(killer, "dead")["error"]
    assert (site.folder / "deaths").read_text() == "\n" * 5
    assert "SIGKILL" in supervisor.log()
    site.open_gate("go")
    assert site.wait_state(bystander, "succeeded")["interruptions"] == 0


def replacement_pauses(supervisor):
    lines = map(json.loads, supervisor.log().splitlines())
    return [line["replaced_in"] for line in lines if "replaced_in" in line]


def test_a_worker_that_dies_with_a_job_is_replaced_at_once(site):
    site.configure("""[handlers.job]
        command = "[ -e $QUEUE_JOB_ID ] && exit; : > $QUEUE_JOB_ID; kill -KILL $PPID; sleep 600" """)
    site.push_many([{}] * 4)
    supervisor = site.work("--workers", 1, "--log-format", "json")
    site.wait_counts(succeeded=4)
    assert replacement_pauses(supervisor) == ["0s"] * 4


def test_workers_that_keep_dying_without_a_job_are_replaced_ever_later(site, redis):
    supervisor = site.work("--workers", 1, "--log-format", "json")
    killed = []
    for _ in range(4):
        killed += wait_until(lambda: set(workers(site, supervisor)) - set(killed))
        os.kill(killed[-1], signal.SIGKILL)
    site.wait_state(site.push(), "succeeded")
    assert replacement_pauses(supervisor) == ["0s", "100ms", "200ms", "400ms"]


def test_a_frozen_worker_does_not_keep_a_job_from_the_others(site, redis):
    supervisor = site.work("--workers", 3)
    for pid in wait_workers(site, supervisor, 3)[:2]:
        os.kill(pid, signal.SIGSTOP)
    site.wait_state(site.push(), "succeeded")


def test_a_job_waits_for_a_supervisor_that_has_its_handler(site, redis):
    site.configure(f"[handlers.rare]\n{EXEC}", file="other.toml")
    site.work()
    id = site.push(handler="rare")
    site.wait_state(site.push(), "succeeded")
    assert site.job(id)["state"] == "waiting"
    site.drain("--config", "other.toml")
    assert site.job(id)["state"] == "succeeded"


def test_the_jobs_of_a_killed_supervisor_go_to_another(site):
    site.configure(f"[handlers.job]\n{EXEC}\nconcurrency_limit = 2")
    site.push_many([{"payload": {"gate": "go"}}] * 3)
    doomed = site.work("--workers", 2)
    before = site.wait_runs(2)
    site.work("--workers", 3)
    doomed.signal(signal.SIGKILL)
    site.wait_runs(4)
    assert not any(is_running(run.pid) for run in before)
    site.open_gate("go")
    site.wait_counts(succeeded=3)
    assert peak_concurrency(site.runs()[2:]) == 2
