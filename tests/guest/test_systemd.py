"""The Debian package and its unit under a real systemd. Each test goes on from where the one before has left off."""
# guest: --systemd
# before: DEBEMAIL='Guest test <root@localhost>' ./dev package
import errno
import json
import os
import signal
import subprocess
from pathlib import Path

import spikes
from harness import stays, wait_until
from harness.site import PROGRAM, PROJECT

CONFIG = Path("/etc/queue/queue.toml")
DROP_IN = Path("/etc/systemd/system/queue.service.d/test.conf")
STATE = Path("/var/lib/queue")
CGROUP = Path("/sys/fs/cgroup/system.slice/queue.service")
HANDLERS = """
[handlers.gated]
command = 'read -r gate; until [ -e "/var/lib/queue/$gate" ]; do sleep 0.2; done'
[handlers.hog]
command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=500M", "count=1"]
max_attempts = 1
[handlers.mrelease]
command = ["perl", "-e", "syscall(448, -1, 0); print $! + 0"]
[groups.provider]
cost_budget = 0
"""


def run(*words, check=True, stdin=""):
    assert Path("/.guest").exists(), "this changes the system, so it runs only under ./dev test-guest"
    done = subprocess.run(words, capture_output=True, text=True, cwd="/", input=stdin)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout.strip() if check else done.returncode


def install():
    Path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)  # a host that is a container has one, and starts nothing
    run("dpkg", "--install", "--no-triggers", *PROJECT.glob("build/queue_*.deb"))


def unit(name):
    return run("systemctl", "show", "--value", "--property", name, "queue")


def queue(*words, stdin=""):
    return run("queue", *words, stdin=stdin)


def oom_kills():
    assert unit("NRestarts") == "0", "a restart has reset the counter"
    return int((CGROUP / "memory.events").read_text().split("oom_kill ")[1].split()[0])


def job(id):
    return json.loads(run("queue", "job", id, "--json"))


def wait_state(id, state):
    return wait_until(lambda: job(id), lambda job: job["state"] == state)


def start_job(gate):
    return wait_state(run("queue", "push", "gated", gate), "running")["id"]


def edit_config(old, new):
    CONFIG.write_text(CONFIG.read_text().replace(old, new))


def journal(*matches):
    return [json.loads(line) for line in run("journalctl", "--unit=queue", "--output=json", *matches).splitlines()]


def test_the_installed_service_runs_roots_job_within_its_memory_limit():
    DROP_IN.parent.mkdir()
    DROP_IN.write_text("[Service]\nMemoryMax=400M\nTimeoutStopSec=2s\nRestartSec=0\n"
                       'Environment="QUEUE_FLAGS=--max-workers 16"\n')
    install()
    assert (unit("ActiveState"), unit("UnitFileState")) == ("active", "enabled")
    assert run("queue", "push", "hello", "world", "--wait") == "hello, world"
    pool = wait_until(lambda: json.loads(run("queue", "status", "--json"))["supervisors"][0])
    assert (pool["pid"], pool["memory_limit_bytes"]) == (int(unit("MainPID")), 400 << 20)
    assert "workers" in unit("StatusText")


def test_a_workers_entry_has_fields_in_the_journal():
    [entry] = wait_until(lambda: journal("QUEUE_HANDLER=hello", "QUEUE_EVENT=job succeeded"))
    assert entry["MESSAGE"].startswith(f"job succeeded job={entry['QUEUE_JOB']} ")
    assert entry["_PID"] != unit("MainPID")


def test_the_unit_delegates_and_large_jobs_after_small_ones_meet_no_oom_kill(show):
    assert (CGROUP / "workers/memory.max").read_text() == (CGROUP / "memory.max").read_text()
    assert int((CGROUP / "workers/memory.high").read_text()) < 400 << 20
    CONFIG.write_text(CONFIG.read_text() + spikes.handlers(STATE))
    run("systemctl", "reload", "queue")
    jobs = spikes.small_then_large(queue, STATE)
    show(oom_kills=oom_kills(), shed=sum(job["interruptions"] for job in jobs))
    assert (oom_kills(), [(job["state"], job["attempts"]) for job in jobs]) == (0, [("succeeded", 1)] * 16)


def test_large_payloads_meet_no_oom_kill(show):
    payload, before = "x" * (15 << 20), spikes.wait_drained(queue)["succeeded"]
    for _ in range(8):  # the private store shares the limit, and refuses a push while it is full
        wait_until(lambda: run("queue", "push", "sink", "-", stdin=payload, check=False), lambda status: status == 0)
    counts = spikes.wait_drained(queue)
    show(oom_kills=oom_kills())
    assert (oom_kills(), counts["succeeded"] - before) == (0, 8)


def test_a_reload_applies_a_new_budget_and_fails_on_a_bad_one():
    supervisor, reloads = unit("MainPID"), len(journal("QUEUE_EVENT=config reloaded"))
    CONFIG.write_text(CONFIG.read_text() + HANDLERS)
    run("systemctl", "reload", "queue")
    wait_until(lambda: journal("QUEUE_EVENT=config reloaded"), lambda entries: len(entries) > reloads)
    id = run("queue", "push", "hello", "--group", "provider")
    wait_state(run("queue", "push", "hello"), "succeeded")
    assert job(id)["state"] == "waiting"
    edit_config("cost_budget = 0", "cost_budget = 'many'")
    assert run("systemctl", "reload", "queue", check=False) != 0
    edit_config("cost_budget = 'many'", "cost_budget = 5\n[memory]\naware = false")
    run("systemctl", "reload", "queue")
    wait_state(id, "succeeded")
    assert (unit("MainPID"), unit("SubState")) == (supervisor, "running")


def test_the_filter_lets_process_mrelease_reach_the_kernel():
    assert int(run("queue", "push", "mrelease", "--wait")) == errno.EBADF


def test_the_kernels_kill_of_one_job_spares_the_rest():
    supervisor, spared = unit("MainPID"), start_job("drained")
    assert "OOM killer" in wait_state(run("queue", "push", "hog"), "dead")["error"]
    assert oom_kills() > 0
    assert (unit("MainPID"), job(spared)["state"], job(spared)["interruptions"]) == (supervisor, "running", 0)


def test_a_stop_waits_past_its_timeout_for_the_running_job():
    [running] = json.loads(run("queue", "jobs", "--state", "running", "--json"))
    run("systemctl", "stop", "--no-block", "queue")
    stays(lambda: unit("StatusText"), "Draining: 1 job running", seconds=3)
    (STATE / "drained").touch()
    wait_until(lambda: unit("ActiveState"), lambda state: state == "inactive")
    assert unit("Result") == "success"
    assert "ready to exit" in (STATE / "store/redis.log").read_text()
    assert (job(running["id"])["state"], job(running["id"])["interruptions"]) == ("succeeded", 0)


def test_root_leaves_the_stopped_services_store_usable():
    id = run("queue", "push", "hello")
    assert {path.owner() for path in STATE.joinpath("store").rglob("*")} == {"queue"}
    DROP_IN.write_text(DROP_IN.read_text() + "WatchdogSec=5s\n")  # only from here on, since a spike stalls a guest
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "queue")
    wait_state(id, "succeeded")


def test_the_watchdog_replaces_a_frozen_supervisor_and_its_job_runs_again():
    frozen, id = unit("MainPID"), start_job("thawed")
    os.kill(int(frozen), signal.SIGSTOP)
    wait_until(lambda: unit("MainPID"), lambda pid: pid not in (frozen, "0"))
    (STATE / "thawed").touch()
    done = wait_state(id, "succeeded")
    assert (done["attempts"], done["interruptions"]) == (1, 1)
    assert any("Watchdog timeout" in entry["MESSAGE"] for entry in journal())


def test_an_upgrade_keeps_the_config_and_a_purge_keeps_the_jobs():
    supervisor, config = unit("MainPID"), CONFIG.read_text()
    id = run("queue", "push", "hello", "--delay", "1h")
    install()
    assert CONFIG.read_text() == config
    assert unit("MainPID") not in (supervisor, "0")
    run("dpkg", "--purge", "--no-triggers", "queue")
    assert (unit("ActiveState"), CONFIG.exists()) == ("inactive", False)
    kept = run(PROGRAM, "job", id, "--json", "--config", PROJECT / "packaging/queue.toml")
    assert json.loads(kept)["state"] == "delayed"
