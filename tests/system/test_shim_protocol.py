"""A worker's side of what it says to a framework's shim, and how the shim gets there. harness/shim.py is the shim."""
import hashlib
import json
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

from harness import WARM, Site, wait_until, wait_until_gone

SHIM = [sys.executable, "-I", "-S", "-u", str(Path(__file__).with_name("harness") / "shim.py")]
HANDLED = {"ok": False, "handled": True, "error": "KeyError: doc"}


def configure(site: Site, settings: str = "", *, before: str = "", framework: str = "sidekiq",
              command: list[str] = SHIM) -> None:
    site.configure(f'{before}\n[handlers.app]\ncommand = {json.dumps(command)}\nframework = "{framework}"\n{settings}')


def message(job_class: str = "Job", **script: object) -> str:
    return json.dumps({"class": job_class, "jid": os.urandom(12).hex(), "queue": "default", "args": [script]})


def push(site: Site, **script: Any) -> str:
    return site.run("push", "app", "-", stdin=message(**script)).stdout.strip()


def heard(site: Site, event: str | None = None, **wanted: object) -> list[dict[str, Any]]:
    path = site.folder / "heard"
    entries = map(json.loads, path.read_bytes().split(b"\n")[:-1] if path.exists() else [])
    return [entry for entry in entries if event in (None, entry["event"]) and wanted.items() <= entry.items()]


def wait_heard(site: Site, event: str, **wanted: object) -> dict[str, Any]:
    return wait_until(lambda: heard(site, event, **wanted))[0]


def start(site: Site, **script: Any) -> tuple[str, int]:
    """Returns the job's id and its process, once that has read it."""
    id = push(site, **script)
    return id, wait_heard(site, "job", id=id)["pid"]


def outcomes(site: Site, id: str) -> list[str]:
    return [attempt["outcome"] for attempt in site.job(id)["history"]]


@pytest.fixture
def tmpdir_of_pool(site):
    """The name of a test's own folder can have characters that rule it out."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        site.env["TMPDIR"] = folder
        yield Path(folder)


def test_a_message_arrives_byte_for_byte_and_the_frameworks_log_is_whole(site):
    configure(site, "concurrency = 4")
    messages = [b"", b"\n\xff\x00 not JSON\n", b' {"args": [{}],\n "n": 1.10} ', b"\xfe" * 3_000_000]
    ids = [site.run("push", "app", "-", "--queue", 'a "b"', stdin=each).stdout.strip() for each in messages]
    talkers = site.push_many([{"handler": "app", "payload": json.loads(message(print=4))}] * 300)
    log = site.drain("--workers", 1).stderr
    for id, sent in zip(ids, messages):
        assert heard(site, "job", id=id, queue='a "b"', bytes=len(sent), sha1=hashlib.sha1(sent).hexdigest())
    assert site.status()["jobs"]["succeeded"] == len(ids + talkers)
    assert all(f"line {number} of {id}" in log for id in talkers for number in range(4))
    assert heard(site)[-1]["event"] == "end of file"


def test_one_process_stands_by_unless_the_pool_may_be_empty(site):
    configure(site, before="[pool]\nmin_workers = 0")
    pool = site.work()
    site.overtake()
    pool.stop()
    site.drain("--workers", 1)
    assert not heard(site)

    pool = site.work("--workers", 3)
    first = wait_heard(site, "boot")["pid"]
    site.overtake()
    assert len(heard(site, "boot")) == 1
    configure(site, "concurrency = 2")
    pool.signal(signal.SIGHUP)
    wait_until(lambda: len(heard(site, "boot")) == 2)
    wait_until_gone([first])


def test_each_reply_has_its_outcome(site):
    configure(site, 'max_attempts = 2\nbackoff = ["1ms"]')
    handled = push(site, reply=HANDLED)
    refused = push(site, reply={"ok": False, "retry": False, "error": "no such task"})
    unrecorded = push(site, reply={"ok": False, "error": "its Redis is down"})
    supervisor = site.work("--workers", 1)
    assert site.wait_state(handled, "failed")["error"] == "KeyError: doc"
    assert site.wait_state(refused, "dead")["error"] == "no such task"
    site.wait_state(unrecorded, "dead")
    assert [len(heard(site, "job", id=id)) for id in (handled, refused, unrecorded)] == [1, 1, 2]
    supervisor.wait_log(f"job failed, and its framework has handled that job={handled} handler=app")


def test_a_plain_warm_handler_has_none_of_a_shims_keys(site):
    site.configure(f"[handlers.job]\n{WARM}\nmax_attempts = 1")
    ids = [site.push({"reply": {"ok": False, key: True}}) for key in ("handled", "unstarted", "quiet")]
    site.drain("--workers", 1)
    assert [site.job(id)["state"] for id in ids] == ["dead"] * 3
    assert len({run.pid for run in site.runs()}) == 1


def test_a_stopped_jobs_reply_counts_and_frees_its_limit_while_the_others_go_on(site):
    configure(site, "concurrency = 3\nconcurrency_limit = 2", before='[pool]\nshutdown_grace = "10m"')
    site.work("--workers", 1)
    other, pid = start(site, gate="go")
    cancelled, _ = start(site, gate="never", on_stop={})
    site.run("cancel", cancelled)
    assert wait_heard(site, "stop", stop=cancelled)["why"] == "cancelled"
    after, next_pid = start(site)
    site.wait_state(after, "succeeded")
    assert next_pid != pid and not heard(site, "term")
    site.open_gate("go")
    site.wait_state(other, "succeeded")
    wait_until_gone([pid])
    assert outcomes(site, other) == ["succeeded"] and site.job(cancelled)["state"] == "cancelled"


def test_a_timeout_is_told_before_term_and_only_an_unanswered_one_is_ours_to_retry(site):
    configure(site, 'timeout = "1s"\nmax_attempts = 1')
    scripts = ({"on_term": HANDLED}, {"on_term": {}}, {})
    handled, done, silent = (push(site, gate="never", **script) for script in scripts)
    site.work("--workers", 3)
    assert site.wait_state(handled, "failed")["error"] == "KeyError: doc"
    site.wait_state(done, "succeeded")
    assert site.wait_state(silent, "dead")["error"].startswith("timeout: still running after 1s")
    stop = wait_heard(site, "stop", stop=handled, why="timeout", error="timeout: still running after 1s")
    assert [entry["event"] for entry in heard(site, pid=stop["pid"])] == ["boot", "job", "stop", "term"]


def test_a_class_has_its_own_timeout_and_is_named_in_the_log(site):
    configure(site, 'concurrency = 2\ntimeout = "1h"\n[handlers.app.jobs.Brief]\ntimeout = "1s"')
    site.redis.client.lpush("queue:default", message(gate="go"))
    supervisor = site.work("--workers", 1)
    other = wait_heard(site, "job")["id"]
    brief = message("Brief", gate="never", on_stop=HANDLED)
    site.redis.client.lpush("queue:default", brief)
    id = wait_heard(site, "stop", error="timeout: still running after 1s")["stop"]
    supervisor.wait_log(f"job={id} handler=app class=Brief")
    site.open_gate("go")
    site.wait_state(other, "succeeded")
    assert "has handled that" in site.run("run", "app", brief, status=1).stderr


def test_a_message_that_is_pushed_or_scheduled_is_held_as_its_class_is(site):
    brief = message("Brief", tenant="a", gate="never", on_stop=HANDLED)
    configure(site, f"""concurrency = 8
        [handlers.app.jobs.Brief]
        timeout = "1s"
        group = "tenant:{{args.0.tenant}}"
        concurrency_group = "api"
        cost_units = 5
        tokens = 7
        memory = "1MiB"
        priority = 3
        [schedules.configured]
        every = "1000d"
        handler = "app"
        text = '{brief}'
        priority = 9""")
    site.work("--workers", 1)
    site.run("schedule", "set", "added", "app", brief, "--every", "1000d", "--priority", 9)
    wait_until(lambda: len(site.json("schedule", "list")) == 2)
    ids = [site.run("push", "app", brief, "--priority", 9).stdout.strip(),
           site.push(json.loads(brief), "app", priority=9),
           *(site.run("schedule", "run", name).stdout.strip() for name in ("configured", "added"))]
    for id in ids:
        wait_heard(site, "stop", stop=id, error="timeout: still running after 1s")
        assert site.job(id).items() >= {"group": "tenant:a", "concurrency_group": "api", "cost": 5, "tokens": 7,
                                        "memory_bytes": 1 << 20, "priority": 9}.items()


def test_a_stop_reaches_a_shim_that_has_yet_to_read_the_job(site):
    def is_told(gate: str) -> bool:
        first, pid = start(site, deaf=gate)
        site.wait_state(first, "succeeded")
        large = push(site, gate="never", on_stop={}, padding="x" * 1_000_000)
        site.wait_state(large, "running")
        site.run("cancel", large)
        site.open_gate(gate)
        wait_until_gone([pid])
        return bool(heard(site, "stop", stop=large))

    configure(site)
    site.work("--workers", 1)
    # A machine that stalls for seconds outlasts the worker's patience.
    assert any(map(is_told, "abc"))


def test_a_shutdown_sends_no_stop_and_keeps_what_the_framework_has_recorded(site):
    configure(site, "concurrency = 4\nmax_attempts = 1", before='[pool]\nshutdown_grace = "0s"')
    supervisor = site.work("--workers", 1)
    scripts = ({"on_term": {}}, {"on_term": HANDLED}, {"on_term": {"ok": False, "error": "lost a child"}}, {})
    ids = [start(site, gate="never", **script)[0] for script in scripts]
    supervisor.stop()
    assert [site.job(id)["state"] for id in ids] == ["succeeded", "failed", "waiting", "waiting"]
    assert [outcomes(site, id) for id in ids[2:]] == [["interrupted"]] * 2
    assert not heard(site, "stop")


def test_a_quiet_process_finishes_its_jobs_and_another_takes_the_rest(site):
    configure(site, "concurrency = 3")
    site.work("--workers", 1)
    site.wait_state(push(site), "succeeded")
    quiet, first_pid = start(site, quiet=True)
    site.wait_state(quiet, "succeeded")
    running, second_pid = start(site, gate="go", deaf="never", reply={"quiet": True})
    unread = push(site)
    site.wait_state(unread, "running")
    site.open_gate("go")
    for id in (running, unread):
        site.wait_state(id, "succeeded")
        assert outcomes(site, id) == ["succeeded"]
    assert len({first_pid, second_pid, wait_heard(site, "job", id=unread)["pid"]}) == 3
    wait_until_gone([first_pid, second_pid])


def test_a_job_that_is_given_back_costs_nothing_and_makes_no_loop_of_boots(site):
    configure(site, "max_attempts = 1")
    id = push(site, reply={"ok": False, "unstarted": True})
    log = site.run("work", "--once", "--workers", 1, status=1).stderr
    assert "wanted no more jobs before it had done one" in log and "stock worker" not in log
    assert (site.job(id)["state"], outcomes(site, id)) == ("waiting", [])


@pytest.mark.parametrize("framework, variable, old, new", [
    ("sidekiq", "RUBYOPT", "-W0", "-r{}/shim.rb -W0"),
    ("celery", "PYTHONPATH", None, "{}"),
    ("laravel", "PHP_INI_SCAN_DIR", None, ":{}"),
])
def test_queue_run_injects_the_shim_and_leaves_nothing(site, tmpdir_of_pool, framework, variable, old, new):
    site.env.pop(variable, None)
    configure(site, 'from = ["a", "b"]\n' + (f'env = {{ {variable} = "{old}" }}' if old else ""), framework=framework)
    site.run("run", "app", message())
    assert "the framework has handled that: KeyError" in site.run("run", "app", message(reply=HANDLED), status=1).stderr
    boot = wait_heard(site, "boot")
    folder = Path(boot["environment"]["QUEUE_SHIM_DIR"])
    assert (folder.parent, boot["mode"], boot["environment"][variable]) == (tmpdir_of_pool, 0o700, new.format(folder))
    assert json.loads(boot["environment"]["QUEUE_SHIM"]) == {
        "concurrency": 1, "from": ["a", "b"], "prefix": "", "restore": {variable: old}}
    assert not list(tmpdir_of_pool.iterdir())


def test_the_shim_of_a_killed_worker_goes_with_the_next_boot(site, tmpdir_of_pool):
    configure(site)
    supervisor = site.work("--workers", 1)
    id, pid = start(site, gate="go")
    (abandoned,) = tmpdir_of_pool.iterdir()
    (abandoned / "compiled").touch()
    worker = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(worker, signal.SIGKILL)
    wait_until_gone([pid])
    site.open_gate("go")
    site.wait_state(id, "succeeded")
    assert not abandoned.exists()
    supervisor.stop()
    assert not list(tmpdir_of_pool.iterdir())


def test_a_worker_without_the_shim_is_called_a_stock_worker(site):
    configure(site, 'start_timeout = "100ms"', command=["sleep", "600"])
    error = site.run("run", "app", message(), status=1).stderr
    assert "stock worker that takes jobs outside all limits" in error and "RUBYOPT" in error
    configure(site, command=["sh", "-c", "echo no such gem >&2; exit 1"])
    error = site.run("run", "app", message(), status=1).stderr
    assert "no such gem" in error and "stock worker" not in error
