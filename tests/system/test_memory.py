"""Admission, shedding, profiles and sizing, under `memory.limit`. tests/guest has them under real cgroups."""
import math
import signal
import sys
import time

from harness import EXEC, WARM, is_running, peak_concurrency, wait_until, wait_until_gone

MIB = 1 << 20


def configure(site, limit_mib, more="", lease="30s", **handlers):
    """The other keywords are handlers, with the lines of their tables."""
    tables = "".join(f"[handlers.{name}]\n{lines}\n" for name, lines in handlers.items())
    site.configure(f'[memory]\nlimit = "{limit_mib}MiB"\n{more}\n{tables}', lease=lease)


def declaring(mib, kind=EXEC):
    return f'{kind}\nmemory = "{mib}MiB"'


def program(site, name, source):
    """A handler's `command` for a Python program."""
    site.write(f"{name}.py", "import os, subprocess, time\n" + source)
    return f'command = ["{sys.executable}", "-I", "-S", "{name}.py"]\nmax_attempts = 1'


def push_copies(site, count, script, **options):
    return site.push_many([{"payload": script, **options}] * count)


def profile(site, handler="job"):
    return site.status()["handlers"].get(handler, {}).get("profile") or {}


def peak_mib(site, handler="job"):
    return (profile(site, handler).get("peak_bytes") or 0) / MIB


def calls(site):
    return site.redis.client.info("commandstats")["cmdstat_fcall"]["calls"]


# Admission

def test_unmeasured_jobs_start_few_and_widen_as_they_are_seen_to_fit(site):
    configure(site, 400)
    push_copies(site, 8, {"gate": "never"})
    site.work("--max-workers", 8)
    runs = site.wait_runs(8)
    assert runs[2].started - runs[0].started > 0.2


def test_unmeasured_jobs_that_are_slow_to_start_are_not_taken_for_small(site):
    source = """
while time.time() < os.stat("late.py").st_mtime + 2.5:
    pass
held = b"x" * (100 << 20)
time.sleep(0.5)
"""
    configure(site, 300, late=program(site, "late", source))
    ids = push_copies(site, 4, {}, handler="late")
    site.drain("--max-workers", 8)
    jobs = [site.job(id) for id in ids]
    assert {job["state"] for job in jobs} == {"succeeded"}
    grown_at_ms = ((site.folder / "late.py").stat().st_mtime + 2.5) * 1000
    assert sum(job["history"][0]["started_at_ms"] < grown_at_ms for job in jobs) <= 2


def test_unmeasured_jobs_of_a_third_each_run_two_at_a_time(site):
    configure(site, 300)
    ids = push_copies(site, 6, {"hold_mib": 100, "sleep": 0.4})
    site.drain("--max-workers", 8)
    assert peak_concurrency(run for run in site.runs() if run.ended < math.inf) == 2
    assert {(job["state"], job["attempts"]) for job in map(site.job, ids)} == {("succeeded", 1)}


def test_a_job_without_room_waits_quietly_with_its_reason_while_others_go_on(site):
    configure(site, 300, lease="3s", large=declaring(150))
    _, second = push_copies(site, 2, {"gate": "go"}, handler="large")
    supervisor = site.work("--max-workers", 8)
    site.wait_runs(1)
    why = wait_until(lambda: site.json("why", second), lambda why: "150MiB" in why["message"])
    assert (why["reason"], why["subject"]) == ("memory", "large")
    site.wait_state(site.push(), "succeeded")
    wait_until(lambda: site.pool(supervisor), lambda pool: pool["constraint"] == "memory")
    before = calls(site)
    site.wait_heartbeats(2)
    assert calls(site) - before <= 8
    site.overtake()
    assert len(site.runs()) == 2
    site.open_gate("go")
    assert site.wait_state(second, "succeeded")["attempts"] == 1


def test_a_large_job_is_not_starved_by_a_stream_of_small_ones(site):
    configure(site, 300, job=declaring(50), large=declaring(220))
    push_copies(site, 1000, {"sleep": 0.1})
    site.work("--max-workers", 8)
    site.wait_runs(6)
    id, pushed = site.push({}, "large"), time.monotonic()
    site.wait_state(id, "succeeded")
    large = next(run for run in site.runs() if run.handler == "large")
    assert sum(pushed < run.started < large.started for run in site.runs()) < 40
    assert not [run for run in site.runs() if run != large and run.started < large.ended and large.started < run.ended]


def test_room_that_is_kept_does_not_stop_a_job_of_higher_priority(site):
    configure(site, 300, job=declaring(80), large=declaring(220))
    site.push({"gate": "go"})
    site.work("--workers", 3)
    site.wait_runs(1)
    large = site.push({}, "large")
    site.wait_reason(large, "memory")
    later = site.push()
    wait_until(lambda: site.json("why", later)["message"], lambda text: 'kept for a job of handler "large"' in text)
    site.wait_state(site.push(priority=1), "succeeded")
    assert site.job(later)["state"] == "waiting"
    site.run("cancel", large)
    site.wait_state(later, "succeeded")


def test_declared_memory_that_cannot_fit_waits_until_the_limit_is_raised(site):
    configure(site, 200, large=declaring(190))
    large, small = site.push({}, "large"), site.push()
    assert "190MiB" in site.drain().stderr
    assert [site.job(id)["state"] for id in (large, small)] == ["waiting", "succeeded"]
    supervisor = site.work()
    assert "even alone" in site.wait_reason(large, "memory")["message"]
    configure(site, 400, large=declaring(190))
    supervisor.signal(signal.SIGHUP)
    assert site.wait_state(large, "succeeded")["attempts"] == 1


def test_a_measured_peak_that_cannot_fit_runs_alone(site):
    configure(site, 400)
    site.push({"hold_mib": 150})
    site.drain()
    configure(site, 150)
    push_copies(site, 3, {"sleep": 0.1})
    site.drain("--workers", 3)
    site.wait_counts(succeeded=4)
    assert peak_concurrency(site.runs()) == 1


def test_worker_memory_bars_a_declared_peak_and_makes_a_measured_one_run_alone(site):
    configure(site, 1000, '[pool]\nworker_memory = "40MiB"', large=declaring(50))
    large = site.push({}, "large")
    site.work("--workers", 3)
    assert "pool.worker_memory" in site.wait_reason(large, "memory")["message"]
    site.wait_state(site.push({"hold_mib": 50}), "succeeded")
    push_copies(site, 3, {"sleep": 0.1})
    site.wait_counts(succeeded=4)
    assert peak_concurrency(site.runs()) == 1


# Shedding

def test_jobs_that_allocate_late_are_shed_and_finish_without_using_an_attempt(site):
    late = "open(f'started-{os.getpid()}', 'w')\nwhile not os.path.exists('gates/go'): time.sleep(0.01)\n"
    configure(site, 250, job=program(site, "late", late + "held = b'x' * (80 << 20)\ntime.sleep(0.4)"))
    ids = push_copies(site, 5, {})
    supervisor = site.work("--max-workers", 8)
    wait_until(lambda: len(list(site.folder.glob("started-*"))) == 5)
    site.open_gate("go")
    jobs = [site.wait_state(id, "succeeded") for id in ids]
    assert {job["attempts"] for job in jobs} == {1}
    assert 0 < sum(job["interruptions"] for job in jobs) <= 6
    assert "shed for memory" in supervisor.log()


def test_a_lowered_limit_sheds_the_job_that_started_last(site):
    configure(site, 400, job=declaring(100))
    supervisor = site.work("--workers", 2)
    first = site.push({"hold_mib": 90, "gate": "go"})
    site.wait_runs(1)
    last = site.push({"hold_mib": 90, "gate": "go"})
    site.wait_runs(2)
    configure(site, 190, job=declaring(100))
    supervisor.signal(signal.SIGHUP)
    site.wait_reason(last, "memory")
    site.open_gate("go")
    jobs = [site.wait_state(id, "succeeded") for id in (first, last)]
    assert [(job["attempts"], job["interruptions"]) for job in jobs] == [(1, 0), (1, 1)]


def test_a_sole_job_that_would_exhaust_the_pool_fails_even_after_a_stream_of_quick_ones(site):
    configure(site, 150, job=f"{EXEC}\nmax_attempts = 1", quick='command = ["true"]')
    push_copies(site, 300, {}, handler="quick", priority=1)
    hog = site.push({"hold_mib": 200, "sleep": 1})
    site.drain("--workers", 1)
    job = site.job(hog)
    assert job["state"] == "dead" and "about to exhaust the 150MiB" in job["error"]


def test_memory_limit_counts_the_whole_tree_even_what_has_left_it(site):
    tree = """
for daemon in (False, True):
    if os.fork() == 0:
        if daemon and (os.setsid() or os.fork()):
            os._exit(0)
        held = b'x' * (40 << 20)
        break
time.sleep(60)
"""
    configure(site, 1000, job=program(site, "tree", tree) + '\nmemory_limit = "70MiB"')
    site.work()
    assert "past its memory_limit of 70MiB" in site.wait_state(site.push(), "dead")["error"]


def test_a_daemon_that_a_job_leaves_behind_counts_towards_the_pools_limit(site):
    daemon = """
if os.fork() == 0:
    os.setsid()
    held = b'x' * (100 << 20)
    open('daemon', 'w')
    time.sleep(60)
while not os.path.exists('daemon'): time.sleep(0.01)
"""
    configure(site, 300, job=program(site, "leaves", daemon))
    supervisor = site.work("--workers", 1)
    site.wait_state(site.push(), "succeeded")
    wait_until(lambda: site.pool(supervisor), lambda pool: pool["memory_available_bytes"] < 200 * MIB)


def test_pages_shared_with_children_count_once(site):
    sharing = """
held = b'x' * (60 << 20)
for _ in range(3):
    if os.fork() == 0:
        time.sleep(0.5)
        os._exit(0)
for _ in range(300):
    subprocess.run(['true'])
"""
    configure(site, 1000, job=program(site, "sharing", sharing) + '\nmemory_limit = "100MiB"')
    id = site.push()
    site.drain()
    assert (site.job(id)["state"], site.job(id)["error"]) == ("succeeded", None)
    assert 60 <= peak_mib(site) < 100


def test_handlers_are_the_kernels_first_victims(site):
    configure(site, 400, job='command = "cat /proc/self/oom_score_adj"')
    supervisor = site.work()
    assert site.wait_state(site.push(), "succeeded")["result"] == "1000\n"
    with open(f"/proc/{supervisor.pid}/oom_score_adj") as its, open("/proc/self/oom_score_adj") as ours:
        assert its.read() == ours.read()


# Warm processes

LEAK = """
import json
kept = []
for line in open(3):
    job = json.loads(line)
    kept.append(b'x' * (job['payload'] << 20))
    time.sleep(0.02 if job['payload'] else 0)
    os.write(4, json.dumps({'id': job['id'], 'ok': True, 'result': os.getpid()}).encode() + b'\\n')
"""


def leaking(site):
    """A warm handler that keeps as many MiB as its payload says, and returns its pid."""
    return program(site, "leak", LEAK) + '\nmode = "warm"'


def served_by(site, id):
    return int(site.wait_state(id, "succeeded")["result"])


def test_an_idle_warm_process_is_ended_to_make_room(site):
    configure(site, 300, warm=leaking(site), large=declaring(200))
    site.work("--workers", 1)
    pid = served_by(site, site.push(120, "warm"))
    site.wait_state(site.push(), "succeeded")
    assert is_running(pid)
    site.wait_state(site.push({}, "large"), "succeeded")
    assert not is_running(pid)


def test_the_pool_grows_into_the_memory_of_an_idle_warm_process(site):
    configure(site, 300, warm=leaking(site), job=declaring(20), large=declaring(200))
    site.work("--max-workers", 2)
    pid = served_by(site, site.push(120, "warm"))
    site.push({"gate": "never"})
    site.wait_runs(1)
    site.wait_state(site.push({}, "large"), "succeeded")
    assert not is_running(pid)


def test_a_warm_process_with_no_room_for_a_second_keeps_serving(site):
    configure(site, 300, warm=leaking(site) + '\nmemory = "200MiB"', job=declaring(10))
    site.work("--workers", 3)
    pid = served_by(site, site.push(170, "warm"))
    push_copies(site, 3, {"gate": "go"})
    site.wait_runs(3)
    site.open_gate("go")
    site.wait_counts(succeeded=4)
    ids = push_copies(site, 300, 0, handler="warm")
    site.wait_counts(succeeded=304)
    assert {served_by(site, id) for id in (ids[0], ids[-1])} == {pid}


def test_jobs_that_share_a_warm_process_need_its_memory_once(site):
    configure(site, 300, job=declaring(200, WARM) + "\nconcurrency = 6")
    push_copies(site, 6, {"gate": "never"})
    site.work("--max-workers", 4)
    assert len({run.pid for run in site.wait_runs(6)}) == 1


def test_a_leaking_warm_process_is_replaced_between_jobs(site):
    configure(site, 1000, '[pool]\nworker_memory = "60MiB"', job=leaking(site))
    ids = push_copies(site, 6, 30)
    site.drain("--workers", 1)
    pids = [served_by(site, id) for id in ids]
    assert [pids.count(pid) for pid in pids] == [2] * 6


def test_a_leaking_warm_process_is_replaced_before_it_exhausts_the_pool(site):
    configure(site, 120, job=leaking(site))
    ids = push_copies(site, 70, 2)
    assert "replacing a warm handler" in site.drain("--workers", 1).stderr
    assert site.status()["jobs"]["succeeded"] == len(ids)


def test_an_idle_warm_process_gives_way_within_worker_memory(site):
    configure(site, 1000, '[pool]\nworker_memory = "100MiB"', warm=leaking(site), job=declaring(60))
    site.work("--workers", 1)
    pid = served_by(site, site.push(60, "warm"))
    site.push({"gate": "never"})
    wait_until_gone([pid])


# Profiles, sizing and time

def test_a_new_supervisor_knows_the_profile_from_its_first_job(site):
    configure(site, 300)
    site.push({"hold_mib": 150})
    site.drain()
    assert 150 <= peak_mib(site) < 170 and profile(site)["duration_s"] > 0 and profile(site)["cpu_s"] > 0
    _, second = push_copies(site, 2, {"gate": "never"})
    site.work("--workers", 2)
    site.wait_runs(1)
    assert "expected to need 15" in site.wait_reason(second, "memory")["message"]


def test_an_outlier_fades_across_short_lived_supervisors(site):
    configure(site, 300)
    site.push({"hold_mib": 100})
    for still_counts in (True, True, False):
        push_copies(site, 8, {})
        site.drain("--workers", 1)
        assert (peak_mib(site) > 100) == still_counts


def test_sizing_uses_the_stored_profiles_and_shows_running_supervisors(site):
    configure(site, 600)
    assert site.json("sizing")["ram"] == {
        "workers": 3, "share_bytes": 600 * MIB, "worker_memory_bytes": 128 * MIB, "basis": "assumed"}
    push_copies(site, 3, {"hold_mib": 20, "sleep": 0.2})
    site.drain()
    supervisor = site.work("--max-workers", 5)
    sizing = site.json("sizing")
    assert sizing["ram"]["workers"] > 10 and sizing["ram"]["basis"] == sizing["cpu"]["basis"] == "measured"
    running = wait_until(lambda: site.json("sizing")["supervisors"], lambda all: all[0]["max_workers"] == 5)
    assert [(each["pid"], each["constraint"]) for each in running] == [(supervisor.pid, "manual")]


def test_max_time_starts_nothing_that_would_overrun_it(site):
    configure(site, 400, slow=EXEC)
    site.redis.client.hset("{queue}:profiles", "slow", '{"jobs":5,"peak_bytes":9000000,"duration_s":600,"cpu_s":1}')
    slow, quick = site.push({}, "slow"), site.push()
    site.drain("--max-time", "5m")
    assert [site.job(id)["state"] for id in (slow, quick)] == ["waiting", "succeeded"]
    supervisor = site.work("--max-time", "5m")
    assert "--max-time" in site.wait_reason(slow, "time")["message"]
    site.wait_state(site.push(), "succeeded")
    assert site.pool(supervisor)["constraint"] != "memory"


def test_max_time_ends_as_term_does(site):
    configure(site, 400, '[pool]\nshutdown_grace = "100ms"')
    id = site.push({"gate": "never"})
    assert site.start("work", "--max-time", "4s").wait() == 0
    job = site.job(id)
    assert (job["state"], job["attempts"], job["interruptions"]) == ("waiting", 0, 1)
