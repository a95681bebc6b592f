"""Jobs of one handler that differ in size, and warm processes that run several, under `memory.limit`."""
import math
import re
import signal
import sys

from harness import EXEC, WARM, peak_concurrency, wait_until
from web import Served

MIB = 1 << 20


def configure(site, limit_mib, lines=EXEC):
    site.configure(f'[memory]\nlimit = "{limit_mib}MiB"\n[handlers.job]\n{lines}\n')


def push_copies(site, count, **script):
    return site.push_many([{"payload": script}] * count)


def learn_small_jobs(site):
    push_copies(site, 20, sleep=0.15)
    site.drain("--workers", 4)


def test_one_large_job_among_small_ones_leaves_room_for_many(site):
    configure(site, 300)
    learn_small_jobs(site)
    site.push({"hold_mib": 150})
    site.drain()
    profile = site.status()["handlers"]["job"]["profile"]
    assert profile["usual_bytes"] < 25 * MIB and profile["peak_bytes"] > 150 * MIB
    push_copies(site, 8, gate="never")
    site.work("--workers", 8)
    site.wait_counts(running=8)


def test_a_job_that_was_ended_for_its_size_does_not_make_the_others_run_alone(site):
    configure(site, 150, f"{EXEC}\nmax_attempts = 1")
    site.work("--workers", 4)
    assert "about to exhaust" in site.wait_state(site.push({"hold_mib": 200, "gate": "never"}), "dead")["error"]
    push_copies(site, 4, gate="never")
    site.wait_counts(running=4)


def test_large_jobs_after_small_ones_are_stopped_and_shed_and_all_finish(site):
    site.write("grow.py", """
import os, sys, time
if sys.stdin.read() == '"large"':
    open(f"at-gate-{os.getpid()}", "w")
    while not os.path.exists("gates/go"):
        time.sleep(0.01)
    held = b"x" * (60 << 20)
    time.sleep(0.3)
""")
    configure(site, 250, f'command = ["{sys.executable}", "-I", "-S", "grow.py"]\nmax_attempts = 1')
    learn_small_jobs(site)
    ids = site.push_many([{"payload": "large"}] * 8)
    served = Served(site, "--workers", 8)
    wait_until(lambda: len(list(site.folder.glob("at-gate-*"))) == 8)
    site.open_gate("go")
    jobs = [site.wait_state(id, "succeeded") for id in ids]
    shed = sum(job["interruptions"] for job in jobs)
    assert {job["attempts"] for job in jobs} == {1} and 0 < shed <= 16
    assert served.metrics()['memory_events_total{reason="shed"}'] >= shed
    wait_until(lambda: site.run("status").stdout, lambda text: re.search(r"MEMORY EVENTS.*\n.* [1-9]\d* shed", text))
    assert re.search(r"SPIKES\n.* watched\n", site.run("sizing").stdout)


def test_a_warm_process_gets_only_the_jobs_that_fit(site):
    configure(site, 300, f"{WARM}\nconcurrency = 20\nmax_attempts = 1")
    push_copies(site, 30, hold_mib=40, sleep=0.5)
    site.drain("--workers", 1)
    site.wait_counts(succeeded=30)
    runs = site.runs()
    assert 4 <= peak_concurrency(run for run in runs if run.ended < math.inf) <= 6
    assert len(runs) <= 30 + 12


def test_a_warm_process_that_nothing_has_measured_widens_while_its_jobs_stay_small(site):
    configure(site, 300, f"{WARM}\nconcurrency = 50")
    push_copies(site, 50, gate="never")
    site.work("--workers", 1)
    site.wait_counts(running=50)


def test_a_job_that_is_shed_while_still_small_waits_for_the_room_that_its_handler_declares(site):
    handler = f'{EXEC}\nmemory = "100MiB"'
    configure(site, 400, handler)
    supervisor = site.work("--workers", 2)
    site.push({"hold_mib": 60, "gate": "never"})
    site.wait_runs(1)
    small = site.push({"hold_mib": 30, "gate": "never"})
    site.wait_runs(2)
    site.wait_heartbeats()
    configure(site, 405 - site.pool(supervisor)["memory_available_bytes"] // MIB, handler)
    supervisor.signal(signal.SIGHUP)
    assert wait_until(lambda: site.job(small)["reached_bytes"]) == 100 * MIB
