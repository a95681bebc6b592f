"""How a supervisor ends: by a signal, --once or --max-time."""
import os
import signal
import subprocess

import pytest

from harness import EXEC, WARM, descendants, is_running, wait_until
from store_calls import store_calls

MODES = pytest.mark.parametrize("mode", [EXEC, WARM], ids=["exec", "warm"])


def busy_supervisor(site, mode, *flags, **redis):
    """It runs one job, which waits for the gate `go`."""
    site.configure(f"[handlers.job]\n{mode}\nmax_attempts = 1", **redis)
    id = site.push({"gate": "go"})
    supervisor = site.work("--workers", 1, *flags)
    site.wait_runs(1)
    return supervisor, id


def is_put_back(site, id):
    return site.job(id).items() >= {"state": "waiting", "attempts": 0, "interruptions": 1}.items()


@MODES
@pytest.mark.parametrize("send", [lambda pid: os.kill(pid, signal.SIGTERM), lambda pid: os.killpg(pid, signal.SIGINT)],
                         ids=["TERM", "Ctrl-C"])
def test_running_jobs_finish_and_no_other_starts(site, mode, send):
    supervisor, running = busy_supervisor(site, mode)
    waiting = site.push()
    family = descendants(supervisor.pid)
    send(supervisor.pid)
    supervisor.wait_log("shutting down")
    site.open_gate("go")
    assert supervisor.wait() == 0
    assert (site.job(running)["state"], site.job(waiting)["state"]) == ("succeeded", "waiting")
    assert not any(map(is_running, family)) and site.status()["supervisors"] == []


@MODES
def test_after_the_grace_jobs_are_ended_and_put_back(site, mode):
    supervisor, id = busy_supervisor(site, mode, "--shutdown-grace", "100ms")
    supervisor.stop()
    assert is_put_back(site, id) and not is_running(site.runs()[0].pid)


@MODES
def test_a_second_signal_skips_the_grace(site, mode):
    supervisor, id = busy_supervisor(site, mode, "--shutdown-grace", "1h", lease="2s")
    supervisor.signal(signal.SIGINT)
    supervisor.wait_log("shutting down")
    site.wait_heartbeats()
    assert is_running(site.runs()[0].pid)
    supervisor.stop()
    assert is_put_back(site, id)


@MODES
@pytest.mark.parametrize("order", [1, -1], ids=["parents first", "children first"])
def test_term_to_every_process_at_once_costs_no_attempt(site, mode, order):
    """As Slurm sends it, and systemd with its default KillMode."""
    supervisor, id = busy_supervisor(site, mode)
    for pid in [supervisor.pid, *descendants(supervisor.pid)][::order]:
        os.kill(pid, signal.SIGTERM)
    assert supervisor.wait() == 0
    assert is_put_back(site, id)


def test_a_job_that_ignores_term_is_killed(site):
    site.configure("""[handlers.job]
        command = "trap 'echo > termed' TERM; echo $$ > pid; while :; do sleep 0.05; done" """)
    id = site.push()
    supervisor = site.work("--shutdown-grace", 0)
    wait_until((site.folder / "pid").exists)
    supervisor.stop()
    assert (site.folder / "termed").exists() and not is_running(int((site.folder / "pid").read_text()))
    assert is_put_back(site, id)


def test_a_worker_killed_during_shutdown_is_not_held_against_its_job(site, redis):
    id = site.push({"gate": "go"})
    for count in range(1, 6):
        supervisor = site.work("--workers", 1)
        site.wait_runs(count)
        supervisor.signal(signal.SIGTERM)
        supervisor.wait_log("shutting down")
        os.kill(descendants(supervisor.pid)[0], signal.SIGKILL)
        assert supervisor.wait() == 0
    assert site.job(id)["state"] == "waiting"


def test_it_goes_on_when_the_reader_of_its_log_has_gone(site, redis):
    supervisor = subprocess.Popen([site.program, "work"], cwd=site.folder, env=site.env, stderr=subprocess.PIPE)
    supervisor.stderr.close()
    site.wait_state(site.push({"stderr": "noise\n" * 50_000}), "succeeded")
    supervisor.terminate()
    assert supervisor.wait(30) == 0


def test_once_with_nothing_to_do_exits(site, redis):
    assert site.drain("--min-workers", 0).stdout == ""


def test_once_exits_0_though_jobs_died_and_runs_what_they_pushed(site):
    site.configure('[handlers.parent]\ncommand = "queue push job; exit 65"')
    site.push(handler="parent")
    site.drain()
    assert site.status()["jobs"].items() >= {"dead": 1, "succeeded": 1}.items()


@pytest.mark.parametrize("limit", ["concurrency_limit = 1", "cost_budget = 1"])
def test_once_waits_for_a_job_behind_another_supervisors(site, limit):
    site.configure(f"[groups.g]\n{limit}")
    site.push({"gate": "go"}, group="g", queue="theirs")
    site.work("--queue", "theirs")
    site.wait_runs(1)
    id = site.push(group="g")
    once = site.start("work", "--once", "--queue", "default", "--min-workers", 0)
    with store_calls(site) as calls:
        # It asks a second time only if the first answer did not end it.
        assert "pending" in calls and "pending" in calls
    site.open_gate("go")
    assert once.wait() == 0 and site.job(id)["state"] == "succeeded"


def test_once_waits_for_a_rate(site):
    site.configure('[queues.default]\nrate_limit = "1/400ms"')
    site.push_many([{}] * 3)
    site.drain()
    assert site.status()["jobs"]["succeeded"] == 3


def test_once_does_not_wait_for_what_it_could_not_start(site):
    site.configure(f"""
        [groups.closed]
        concurrency_limit = 0
        [groups.small]
        cost_budget = 2
        token_rate = "10/1s"
        [handlers.huge]
        {EXEC}
        memory = "1000GiB"
        [handlers.flaky]
        command = ["false"]
        backoff = "1h"
    """)
    site.run("pause", "--queue", "paused")
    site.run("pause", "--group", "paused")
    site.push_many([{"delay": "1h"}, {"handler": "flaky"}, {"queue": "paused"}, {"group": "paused"}, {"queue": "other"},
                    {"group": "closed"}, {"limit": 0}, {"group": "small", "cost": 3}, {"group": "small", "tokens": 11},
                    {"handler": "huge"}, {"handler": "absent"}, {}])
    site.drain("--queue", "default,paused")
    assert site.status()["jobs"].items() >= {"succeeded": 1, "delayed": 2, "waiting": 9}.items()


def test_once_does_not_wait_for_a_rate_when_all_behind_it_are_barred(site):
    site.configure('[queues.default]\nrate_limit = "1/1h"\n[groups.small]\ncost_budget = 2')
    site.push()
    site.drain()
    site.push_many([{"group": "small", "cost": 3}] * 40 + [{"group": "paused"}])
    site.run("pause", "--group", "paused")
    site.drain()
    assert site.status()["jobs"].items() >= {"succeeded": 1, "waiting": 41}.items()


def test_max_time_acts_as_term(site, redis):
    id = site.push({"gate": "never"})
    site.run("work", "--max-time", "4s", "--shutdown-grace", 0)
    assert is_put_back(site, id)


def test_max_time_starts_no_job_that_is_measured_to_overrun_it(site):
    site.configure('[handlers.slow]\ncommand = ["sleep", "3.1"]')
    site.push(handler="slow")
    site.drain()
    slow, quick = site.push(handler="slow"), site.push()
    site.drain("--max-time", "3s")
    assert site.job(slow).items() >= {"state": "waiting", "interruptions": 0}.items()
    assert site.job(quick)["state"] == "succeeded"
