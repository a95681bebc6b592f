"""What is particular to Celery. test_frameworks.py has what it shares with the others."""
import base64
import json
import os
import pickle
import signal
import subprocess

import pytest
from applications import Application, task
from harness import RedisServer, peak_concurrency, wait_until, wait_until_gone

BOOT = 90  # seconds; several interpreters may be starting on a busy machine
WORKER = ["-A", "celery_tasks", "worker", "-Q", "celery,mail"]
ONCE = "tasks.perform_once"


class Celery(Application):
    def __init__(self, site):
        super().__init__(site, "celery")

    def use_pool(self, pool, toml="", **keys):
        """`inline` is a concurrency of 1."""
        if pool in ("gevent", "eventlet"):
            self.need(pool)
        flags = [] if pool == "inline" else ["-P", pool]
        self.configure(toml, handler={"command": ["celery", *WORKER, "--autoscale=9,0", *flags], "backoff": "10ms",
                                      "concurrency": 1 if pool == "inline" else 3}, **keys)

    def need(self, module):
        if subprocess.run(["python3", "-c", f"import {module}"], env=self.site.env, capture_output=True).returncode:
            assert "QUEUE_TEST_CELERY" in os.environ, f"{module} is not installed"
            pytest.skip(f"this installation has no {module}")

    def python(self, code):
        return self.run("python3", "-c", f"import json; from celery_tasks import app; {code}")

    def result(self, id):
        return json.loads(self.site.redis.client.get(f"celery-task-meta-{id}") or '{"status": "PENDING"}')

    def wait_result(self, id, status):
        return wait_until(lambda: self.result(id), lambda result: result["status"] == status, timeout=BOOT)["result"]

    def signals(self, id=""):
        file = self.site.folder / "signals"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [entry["name"] for entry in map(json.loads, lines) if entry["id"] == id]

    def runs(self, id):
        return [run for run in self.site.runs() if run.id == id]

    def wait_run(self, id, count=1):
        return wait_until(lambda: self.runs(id), lambda runs: len(runs) >= count, timeout=BOOT)[count - 1]

    def jobs(self, id, state):
        """Ours for the task with this id."""
        found = (self.site.job(job["id"]) for job in self.site.json("jobs", "--state", state))
        return [job for job in found if f'"correlation_id": "{id}"' in job["payload"]]

    def wait_job(self, id, state):
        return wait_until(lambda: self.jobs(id, state), timeout=BOOT)[0]


@pytest.fixture
def app(site):
    return Celery(site)


def line(name="tasks.perform", options=None, **script):
    return {**task("a", **script), "task": name, "options": options or {}}


def envelope(body, content_type="application/json", encoding="utf-8", **headers):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return json.dumps({"body": base64.b64encode(raw).decode(), "content-type": content_type, "headers": headers,
                       "content-encoding": encoding, "properties": {"body_encoding": "base64"}})


@pytest.mark.parametrize("pool", ["inline", "prefork", "threads", "gevent", "eventlet"])
def test_every_pool_runs_canvases_and_stops_tasks_through_celery(site, app, pool):
    app.use_pool(pool, '[handlers.app.jobs."tasks.perform_timed"]\ntimeout = "1s"')
    chord, chain, retried, errback, ignored, expired = app.enqueue(
        {"chord": [line(tag=n, gate="all") for n in (1, 2, 3, 4)]}, {"chain": [line(tag="first"), line(tag="second")]},
        line(fail="unpicklable", queue="mail"), line(ONCE, {"link_error": line(tag="errback")}, fail=True),
        line(ignore=True), line(options={"expires": -1}))
    site.work("--workers", 1)
    places = 1 if pool == "inline" else 3
    wait_until(lambda: [run for run in site.runs() if run.tag in (1, 2, 3, 4)], lambda runs: len(runs) == places,
               timeout=BOOT)
    site.open_gate("all")
    assert app.wait_result(chord, "SUCCESS") == 10 and app.wait_result(chain, "SUCCESS") == "second"
    wait_until(lambda: len(app.jobs(retried, "failed")) == 2, timeout=BOOT)
    assert app.result(retried)["status"] == "FAILURE"
    assert [(run.attempt, run.queue) for run in app.runs(retried)] == [(1, "mail"), (2, "mail")]
    wait_until(lambda: [run for run in site.runs() if run.tag == "errback"])
    assert app.wait_job(errback, "failed")["error"] == "RuntimeError: told to fail"
    assert app.wait_job(ignored, "succeeded") and app.result(ignored)["status"] == "PENDING"
    assert app.wait_job(expired, "failed") and app.result(expired)["status"] == "REVOKED" and not app.runs(expired)
    assert peak_concurrency(site.runs()) == places

    (cancelled,) = app.enqueue(line(gate="never"))
    app.wait_run(cancelled)
    site.run("cancel", app.wait_job(cancelled, "running")["id"])
    app.wait_result(cancelled, "REVOKED")
    (slow,) = app.enqueue(line("tasks.perform_timed", gate="never"))
    assert "TimeLimitExceeded" in app.wait_job(slow, "failed")["error"]
    # On a starved machine the time may be up before the task's own code, which has the retry, has begun.
    assert app.result(slow)["status"] == ("RETRY" if app.runs(slow) else "FAILURE")
    unwound, revoked = app.signals(cancelled)
    assert unwound.startswith("unwound") and revoked == "task_revoked" and len(app.runs(cancelled)) == 1


@pytest.mark.parametrize("pool", ["inline", "prefork"])
def test_time_limits_lost_processes_and_remote_control(site, app, pool):
    app.use_pool(pool)
    (held,) = app.enqueue(line(gate="never"))
    supervisor = site.work("--workers", 1)
    app.wait_run(held)
    assert app.signals().count("worker_process_init") == (1 if pool == "inline" else 3)
    later, = app.enqueue(line(queue="mail", delay=3600))
    active = json.loads(app.python(
        f"app.control.add_consumer('other'); app.control.revoke({later!r});"
        f"print(json.dumps(app.control.inspect(timeout={BOOT}, limit=1).active()));"
        f"app.control.revoke({held!r}, terminate=True)"))
    ((node, (running,)),) = active.items()
    assert running["id"] == held and node.startswith("celery-")
    assert "TaskRevokedError" in app.wait_job(held, "failed")["error"] and app.result(held)["status"] == "REVOKED"

    app.enqueue(line(queue="other"))
    soft, hard, killed, rejected = app.enqueue(
        line(ONCE, {"soft_time_limit": 1}, gate="never"), line(ONCE, {"time_limit": 1}, gate="never", deaf=True),
        line(kill=True), line("tasks.perform_late", reject=True))
    assert app.wait_result(soft, "FAILURE")["exc_type"] == "SoftTimeLimitExceeded"
    assert app.wait_result(hard, "FAILURE")["exc_type"] == "TimeLimitExceeded"
    wait_until_gone(run.pid for run in app.runs(hard))
    assert app.wait_job(hard, "failed")["attempts"] == 1
    for id in (killed, rejected):
        app.wait_job(id, "succeeded")
        assert [run.attempt for run in app.runs(id)] == [1, 1] and "task_failure" not in app.signals(id)
    assert site.redis.client.llen("other") == 1

    # A new process knows of the revoke, and does not wait for the eta.
    site.run("restart")
    copy = site.run("push", "app", "-", "--queue", "mail", stdin=app.wait_job(later, "delayed")["payload"]).stdout
    assert "TaskRevokedError" in wait_until(lambda: site.job(copy.strip())["error"], timeout=BOOT)
    assert not app.runs(later)
    supervisor.stop()


@pytest.mark.parametrize("pool", ["inline", "prefork"])
def test_a_lost_broker_connection_loses_no_task_and_opens_no_queue(site, app, pool):
    app.use_pool(pool)
    (held,) = app.enqueue(line(gate="go"))
    supervisor = site.work("--workers", 1)
    app.wait_run(held)
    (control,) = [client for client in site.redis.client.client_list() if int(client["psub"])]
    site.redis.client.client_kill_filter(_id=control["id"])
    (after,) = app.enqueue(line())
    site.open_gate("go")
    supervisor.wait_log("Connection to broker lost")
    for id in (held, after):
        assert app.wait_job(id, "succeeded") and len(app.runs(id)) == 1
    assert "cmdstat_brpop" not in site.redis.client.info("commandstats")


@pytest.mark.parametrize("pool", ["inline", "prefork"])
def test_a_signal_uses_no_attempt_and_doubles_no_task(site, app, pool):
    app.use_pool(pool, '[pool]\nshutdown_grace = "0s"')
    (held,) = app.enqueue(line(gate="go"))
    supervisor = site.work("--workers", 1)
    group = os.getpgid(app.wait_run(held).pid)
    os.kill(group, signal.SIGHUP)
    os.killpg(group, signal.SIGTERM)
    site.open_gate("go")
    wait_until_gone([group])
    assert app.wait_job(held, "succeeded")["attempts"] == 1 and len(app.runs(held)) == 1

    # The task's own child dies of the shutdown's TERM.
    (cut,) = app.enqueue(line(shell="[ -e started ] || { touch started; exec sleep 600; }"))
    wait_until((site.folder / "started").exists, timeout=BOOT)
    supervisor.stop()
    assert app.result(cut)["status"] == "PENDING" and site.redis.client.llen("celery") == 0
    site.drain("--workers", 1)
    assert [run.attempt for run in app.runs(cut)] == [1, 1] and app.result(cut)["status"] == "SUCCESS"


def test_a_cancelled_job_ends_its_chord_and_chain_and_a_rate_limit_holds_no_place(site, app):
    app.use_pool("inline", '[groups."tenant:held"]\nconcurrency_limit = 0')
    chord, chain = app.enqueue({"chord": [task("held", tag=1), task("a", tag=2)]}, {"chain": [task("held"), task("a")]})
    site.work("--workers", 1)
    wait_until(lambda: site.status()["groups"].get("tenant:held", {}).get("waiting") == 2)
    for job in site.json("jobs", "--group", "tenant:held"):
        site.run("cancel", job["id"])
    assert app.wait_result(chord, "FAILURE")["exc_type"] == "ChordError"
    app.wait_result(chain, "REVOKED")
    assert [run.tag for run in site.runs()] == [2]

    first, second, other = app.enqueue(line("tasks.perform_slowly"), line("tasks.perform_slowly"), line())
    for id in (first, other):
        app.wait_result(id, "SUCCESS")
    assert app.wait_job(second, "delayed")["attempts"] == 0 and not app.runs(second)


def test_any_message_is_run_or_dead_and_only_celery_unpickles(site, app):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    app.use_pool("inline")
    call, named = [["a", {"tag": "fine"}], {}, {}], {"task": "tasks.perform", "id": "some"}
    pickled = ("application/x-python-serialize", "binary")
    reasons = {
        b"\xff\x00\n": "UnicodeDecodeError", "": "JSONDecodeError", "[]": "AttributeError", "{}": "names no task",
        envelope(b"{", **named): "DecodeError", envelope([1], **named): "ValueError",
        envelope([[], [], {}], **named): "not a mapping", envelope(call, task="tasks.perform"): "KeyError",
        envelope(call, timelimit=["a", "b"], **named): "not numbers", envelope(call, eta="soon", **named): "ETA",
        envelope(call, compression="application/x-gzip", **named): "error",
        envelope(call, task="tasks.absent", id="absent"): "NotRegistered: 'tasks.absent'",
        envelope(pickle.dumps(Trap()), *pickled, **named): "ContentDisallowed",
    }
    ids = {site.run("push", "app", "-", "--queue", "celery", stdin=message).stdout.strip(): reason
           for message, reason in reasons.items()}
    old = envelope({"task": "tasks.perform", "id": "old", "args": ["a", {"tag": "x" * 300_000}], "kwargs": {}})
    site.run("push", "app", "-", "--queue", "celery", stdin=old)
    site.run("work", "--once", "--workers", 1, status=None)
    for id, reason in ids.items():
        job = site.job(id)
        assert job["state"] == "dead" and job["attempts"] == 1 and reason in job["error"], reason
    assert [(run.id, len(run.tag)) for run in site.runs()] == [("old", 300_000)]
    assert app.signals().count("worker_process_init") == 1
    assert not (site.folder / "unpickled").exists()

    site.run("run", "app", envelope(pickle.dumps(call), *pickled, task="tasks.perform", id="pickled"),
             env={"CELERY_SETTINGS": '{"accept_content": ["pickle"]}', "C_FORCE_ROOT": "1"})
    assert app.result("pickled")["result"] == "fine"


def test_with_the_result_backend_down_a_task_is_retried_by_one_of_the_two(site, app):
    backend = RedisServer(site.folder / "backend")
    backend.client.config_set("min-replicas-to-write", 1)
    app.configure(handler={"backoff": "1h"})
    done, retried = app.enqueue(line(ONCE), line("tasks.perform_timed", fail=True))
    site.work("--workers", 1, env={"CELERY_RESULT_BACKEND": backend.url})
    assert "replicas" in app.wait_job(done, "delayed")["error"]
    assert "replicas" in app.wait_job(retried, "failed")["error"]
    assert app.wait_job(retried, "delayed")["attempts"] == 0


def test_a_thread_that_will_not_stop_ends_with_its_process_once_the_others_are_done(site, app):
    app.use_pool("threads")
    deaf, other = app.enqueue(line(gate="never", deaf=True), line(gate="go"))
    site.work("--workers", 1)
    pid = app.wait_run(deaf).pid
    assert app.wait_run(other).pid == pid
    site.run("cancel", app.wait_job(deaf, "running")["id"])
    site.open_gate("go")
    wait_until_gone([pid])
    assert app.result(deaf)["status"] == "REVOKED" and app.result(other)["status"] == "SUCCESS"


def test_a_key_prefix_and_a_limit_of_tasks_for_each_child(site, app):
    site.env["CELERY_SETTINGS"] = json.dumps({"broker_transport_options": {"global_keyprefix": "shop:"},
                                              "worker_max_tasks_per_child": 1})
    app.configure(source={"prefix": "shop:"})
    (id,) = app.enqueue(line(fail=True))
    site.work("--workers", 1)
    app.wait_result(id, "FAILURE")
    assert len({run.pid for run in app.runs(id)}) == 2


LAUNCHERS = {
    "module": (["python3", "-m", "celery", *WORKER], 1),
    "worker_main": (["python3", "-c", "from celery_tasks import app; app.worker_main(['worker'])"], 2),
    "subprocess": (["python3", "-c", f"import subprocess; subprocess.run({['celery', *WORKER]})"], 1),
    "sitecustomize": (["python3", "-c", "import os; os.environ['PYTHONPATH'] = 'own:' + os.environ['PYTHONPATH'];"
                       f"os.execvp('celery', {['celery', *WORKER]})"], 1),
    "django": (["env", "DJANGO_SETTINGS_MODULE=shop_settings", "celery", *WORKER], 1),
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_any_launcher_works_and_a_task_inherits_nothing(site, app, launcher):
    if launcher == "django":
        app.need("django")
    command, concurrency = LAUNCHERS[launcher]
    site.write("own/sitecustomize.py", "import os; os.environ['CUSTOMIZED'] = 'yes'")
    site.write("own/shop_settings.py", "SECRET_KEY = 'for a test'")
    app.configure(handler={"command": command, "concurrency": concurrency})
    script = {"shell": "echo $CUSTOMIZED ${PYTHONPATH##*:} ${QUEUE_SHIM-none} ${QUEUE_SHIM_DIR-none} $PYTHONPATH;"
                       "ls /proc/$$/fd"}
    site.run("run", "app", envelope([["a", script], {}, {}], task="tasks.perform", id="id"), env={"PYTHONPATH": "own"})
    variables, *descriptors = app.result("id")["result"].splitlines()
    assert variables.split()[:4] == ["yes", "own", "none", "none"] and "queue-shim" not in variables
    assert not {"3", "4"} & set(descriptors)


@pytest.mark.parametrize("flags, cause", [
    (["worker", "-P", "solo"], "one task at a time"), (["worker", "-B"], "remove -B"),
    (["worker", "--purge"], "remove --purge"), (["worker", "--detach"], "remove --detach"),
    (["-b", "memory://", "worker"], "must be Redis"), (["worker", "-I", "unhook"], "5.2 to 5.6 work")])
def test_what_cannot_work_is_refused_at_start(site, app, flags, cause):
    if "unhook" in flags:
        site.env["CELERY_SETTINGS"] = '{"imports": ["unhook"]}'
        site.write("unhook.py", "from celery.worker.request import Request; del Request._announce_revoked")
    app.configure(handler={"command": ["celery", "-A", "celery_tasks", *flags], "concurrency": 2})
    assert cause in site.run("run", "app", "{}", status=1).stderr
