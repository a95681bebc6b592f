"""What is particular to Sidekiq. test_frameworks.py has what all frameworks share."""
import json
import os
import signal
import time

import pytest
from applications import Application
from harness import wait_until, wait_until_gone

BOOT = 90  # seconds; several interpreters may be starting on a busy machine
WORKER = ["sidekiq", "-r", "./particular.rb"]


@pytest.fixture
def app(site):
    return Application(site, "sidekiq")


def needs(app, *version):
    if tuple(map(int, app.run("sidekiq", "-V").split()[-1].split(".")[:2])) < version:
        pytest.skip(f"needs Sidekiq {version}; see QUEUE_TEST_SIDEKIQ")


def message(jid, job_class, *args, **keys):
    return json.dumps({"class": job_class, "args": args, "jid": jid, "queue": "default", "retry": True, **keys})


def scripted(jid, keys=None, **script):
    return message(jid, "ScriptJob", "tenant", script, **(keys or {}))


def push(site, text, *flags):
    return site.run("push", "app", "-", *flags, stdin=text).stdout.strip()


def events(site, name):
    path = site.folder / "events"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [value for event, value in map(json.loads, lines) if event == name]


def jids(site, key):
    return sorted(json.loads(member)["jid"] for member in site.redis.client.zrange(key, 0, -1))


def wait_runs(site, count):
    return wait_until(site.runs, lambda runs: len(runs) >= count, timeout=BOOT)


def wait_state(site, id, state):
    return wait_until(lambda: site.job(id), lambda job: job["state"] == state, timeout=BOOT)


def wait_busy_page(site):
    """The key of the one process that it lists."""
    (key,) = wait_until(lambda: site.redis.client.smembers("processes"))
    return key if isinstance(key, str) else key.decode()


def test_the_handlers_settings_win_and_sidekiq_takes_nothing_from_redis(site, app):
    site.write("config/sidekiq.yml", ":concurrency: 2\n")
    app.configure(handler={"command": [*WORKER, "-c", "1", "-q", "other"], "concurrency": 8})
    redis = site.redis.client
    redis.lpush("queue:other", scripted("listed"))
    redis.zadd("schedule", {scripted("due", {"queue": "other"}): 1})
    before = time.time()
    for number in range(8):
        push(site, message(str(number), "OddJob", "with_connection", {"gate": "go"}))
    supervisor = site.work("--workers", 1)

    assert len({run.pid for run in wait_runs(site, 8)}) == 1
    info = json.loads(redis.hget(wait_busy_page(site), "info"))
    assert info["queues"] == ["default", "mailers"]
    assert info.get("capsules", {"default": info})["default"]["concurrency"] == 8
    wait_until(lambda: events(site, "polled"))
    site.open_gate("go")
    site.wait_counts(succeeded=8)
    supervisor.stop()
    assert (redis.llen("queue:other"), jids(site, "schedule")) == (1, ["due"])
    assert [stamp > before for stamp in events(site, "enqueued_at")] == [True] * 8


def test_each_way_to_end_has_its_outcome(site, app):
    app.configure(handler={"command": WORKER, "backoff": "1h"})
    far = {"retry_count": 20, "failed_at": time.time()}  # so that the retry is not due during the test
    cases = [
        (message("retried", "OddJob", "raise_bytes", **far), "failed", "RuntimeError: café \ufffd"),
        (scripted("exhausted", {"retry": 0}, fail=True), "failed", "RuntimeError: told to fail"),
        (scripted("dropped", {"retry": False}, fail=True), "failed", "RuntimeError: told to fail"),
        (message("unknown", "Missing", **far), "failed", "NameError: uninitialized constant Missing"),
        ("[1]", "dead", "names no class"),
        (message("killed", "OddJob", "kill_thread"), "delayed", "thread was killed"),
    ]
    ids = [push(site, text) for text, _, _ in cases]
    unparsed = push(site, b"\xff{")
    push(site, message("bytes", "OddJob", "show_bytes", "TEXT").encode().replace(b"TEXT", b"\xc3\xa9\xff"))
    push(site, message("children", "OddJob", "show_children"))
    last = push(site, scripted("last", tag=[2**70 + 1, "x" * 200_000]))
    site.work("--workers", 1, env={"RUBYOPT": "-W1", "LC_ALL": "C"})

    wait_state(site, last, "succeeded")
    for id, (_, state, error) in zip(ids, cases):
        assert error in wait_state(site, id, state)["error"]
    assert "JSON::ParserError" in wait_state(site, unparsed, "failed")["error"]
    site.wait_counts(succeeded=3)
    assert site.redis.client.zrem("dead", b"\xff{") == 1
    assert (jids(site, "retry"), jids(site, "dead")) == (["retried", "unknown"], ["exhausted"])
    assert events(site, "death") == ["exhausted", "dropped"] and events(site, "error").count("RuntimeError") == 3
    assert events(site, "bytes") == ["c3a9ff"] and site.runs()[-1].tag == [2**70 + 1, "x" * 200_000]
    assert events(site, "forked") == events(site, "spawned") == [[]]
    (environment,) = events(site, "environment")
    assert "RUBYOPT=-W1" in environment.split("\n") and "QUEUE_SHIM" not in environment


def test_what_active_job_rescues_is_a_failure(site, app):
    app.configure(handler={"command": ["sidekiq", "-r", "./active.rb"]})
    wrapper = "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper"
    retried, discarded, nested = (
        push(site, message(way, wrapper, {"job_class": "WrappedJob", "job_id": way, "arguments": [way],
                                          "queue_name": "default", "exception_executions": {}}, wrapped="WrappedJob"))
        for way in ("retry", "discard", "nested"))
    site.work("--workers", 1)

    assert wait_state(site, retried, "failed")["error"] == "KeyError: to be retried"
    assert wait_state(site, discarded, "failed")["error"] == "IOError: to be discarded"
    wait_state(site, nested, "succeeded")
    assert (site.redis.client.zcard("schedule"), jids(site, "retry")) == (1, [])


def test_a_stop_unwinds_the_job_and_spares_its_middleware(site, app):
    app.configure('[pool]\nshutdown_grace = "5m"', handler={"command": WORKER, "concurrency": 4})
    cancelled = push(site, message("cancelled", "OddJob", "outlast_errors"))
    unlocking = push(site, scripted("unlocking", {"unlock_at": "unlock"}))
    bystander = push(site, scripted("bystander", gate="go"))
    site.work("--workers", 1)
    wait_until(lambda: [run for run in wait_runs(site, 3) if run.id == "unlocking" and run.ended < float("inf")])

    site.run("cancel", unlocking)
    site.run("cancel", cancelled)
    wait_state(site, cancelled, "cancelled")
    site.open_gate("unlock")
    site.open_gate("go")
    wait_state(site, bystander, "succeeded")
    site.wait_counts(running=0)
    assert sorted(events(site, "unlocked")) == ["bystander", "cancelled", "unlocking"]
    assert (events(site, "death"), events(site, "error")) == (["cancelled"], ["QueueShim::Cancelled"])
    assert jids(site, "retry") == jids(site, "dead") == [] and len(site.runs()) == 3


def test_a_timeout_is_a_failure_of_sidekiqs(site, app):
    app.configure('[pool]\nshutdown_grace = "5m"\n[handlers.app.jobs.OddJob]\ntimeout = "200ms"',
                  handler={"command": WORKER, "concurrency": 2})
    push(site, scripted("bystander", gate="go"))  # keeps the process from being ended meanwhile
    site.work("--workers", 1)
    wait_runs(site, 1)
    site.redis.client.lpush(app.list_key(), message("late", "OddJob", "outlast_errors", retry=0))

    site.wait_counts(failed=1)
    assert "QueueShim::Timeout" in site.json("jobs", "--state", "failed")[0]["error"]
    assert events(site, "unlocked") == jids(site, "dead") == ["late"]


def test_an_interruption_unwinds_jobs_and_writes_nothing(site, app):
    app.configure(handler={"command": [*WORKER, "-t", "600"], "concurrency": 2, "backoff": "1h"})
    push(site, scripted("cut", gate="never"))
    push(site, scripted("failing", gate="go", fail=True))
    site.work("--workers", 1)
    pid = wait_runs(site, 2)[0].pid
    site.run("pause", "--queue", "default")

    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: events(site, "shutdown"))
    site.open_gate("go")  # as when the same TERM ends a job's child
    wait_until_gone([pid])
    site.wait_counts(running=0, failed=0, dead=0, succeeded=0)
    assert sorted(events(site, "unlocked")) == ["cut", "failing"] and events(site, "error") == []
    assert site.redis.client.exists("retry", "dead", app.list_key()) == 0


@pytest.mark.parametrize("button", ["TSTP", "TERM"])
def test_the_web_uis_quiet_and_stop_let_jobs_finish(site, app, button):
    app.configure(handler={"command": [*WORKER, "-t", "600"], "concurrency": 2})
    first = push(site, scripted("first", gate="go"))
    supervisor = site.work("--workers", 1)
    (run,) = wait_runs(site, 1)

    site.redis.client.lpush(f"{wait_busy_page(site)}-signals", button)
    supervisor.wait_log("wants no more jobs")
    second = push(site, scripted("second"))
    beats = len(events(site, "beat"))
    wait_until(lambda: len(events(site, "beat")) > beats + 8)  # longer than an interruption leaves a job
    site.open_gate("go")
    assert [wait_state(site, id, "succeeded")["attempts"] for id in (first, second)] == [1, 1]
    wait_until_gone([run.pid])
    assert [each.pid == run.pid for each in site.runs()] == [True, False]


def test_bundler_and_a_wrapper_neither_lose_the_shim_nor_pass_it_on(site, app):
    site.write("Gemfile", 'gem "sidekiq"\ngem "json"\n')
    site.write("restart.rb", """
        require "./particular"
        unless File.exist?("restarted")  # as Bundler does to change its version
          File.write("restarted", "")
          Bundler.with_original_env { Kernel.exec("bundle", "exec", "sidekiq", "-r", "./restart.rb") }
        end
    """)
    app.run("bundle", "lock", "--local")
    wrapper = "ruby -e 'exit !defined?(JSON)' && bundle exec sidekiq -r ./restart.rb"
    app.configure(handler={"command": ["sh", "-c", wrapper]})
    push(site, message("children", "OddJob", "show_children"))
    last = push(site, message("bundler", "OddJob", "show_bundler"))
    site.work("--workers", 1)

    wait_state(site, last, "succeeded")
    (environment,), (original,) = events(site, "environment"), events(site, "original")
    assert "bundler/setup" in environment and "RUBYOPT" not in original
    assert not any(trace in environment + original for trace in ("QUEUE_SHIM", "shim.rb"))


@pytest.mark.parametrize("code, reason", [
    ("Sidekiq::Processor.remove_method(:execute_job); start", "lacks Sidekiq::Processor#execute_job; Sidekiq 6."),
    ("Process.wait(fork { start }); exit 1", "forks its Sidekiq processes"),
    ("IO.for_fd(4).close; start", "did not pass descriptors 3 and 4"),
])
def test_a_worker_that_cannot_work_is_refused(site, app, code, reason):
    site.write("start.rb", "require 'sidekiq/cli'\n"
                           f"def start = Sidekiq::CLI.instance.tap {{ _1.parse(%w[-r ./app.rb]) }}.run\n{code}")
    app.configure(handler={"command": ["ruby", "start.rb"]})
    assert reason in site.run("run", "app", scripted("a"), status=1).stderr
    assert site.runs() == []


def test_a_queue_runs_in_its_capsule_and_never_wider(site, app):
    needs(app, 7, 0)
    site.write("config/sidekiq.yml", ":capsules:\n  :narrow:\n    :concurrency: 2\n    :queues: [mailers, other]\n")
    site.write("capsule.rb", """
        require "./particular"
        class ScriptJob
          def perform(*) = obey({ "gate" => "go", "tag" => Thread.current[:sidekiq_capsule].name }, jid)
        end
    """)
    command = ["sidekiq", "-r", "./capsule.rb"]
    app.configure(handler={"command": command, "concurrency": 3})
    assert "concurrency = 2" in site.run("run", "app", scripted("a"), status=1).stderr

    app.configure(handler={"command": command, "concurrency": 2})
    site.redis.client.lpush("queue:other", scripted("listed"))
    for queue in ("mailers", "mailers", "default"):
        push(site, scripted(queue), "--queue", queue)
    site.work("--workers", 1)
    wait_runs(site, 2)
    site.open_gate("go")
    site.wait_counts(succeeded=3)
    assert sorted(run.tag for run in site.runs()) == ["default", "narrow", "narrow"]
    assert site.redis.client.llen("queue:other") == 1


@pytest.mark.parametrize("number, jobs", [(signal.SIGTSTP, 2), (signal.SIGTERM, 1)])
def test_an_interrupted_iterable_job_goes_on_once(site, app, number, jobs):
    needs(app, 7, 3)
    app.configure(handler={"command": WORKER, "backoff": "10ms"})
    push(site, message("steps", "StepsJob", [{"tag": 1, "until_interrupted": True}, {"tag": 2}, {"tag": 3}]))
    site.work("--workers", 1)
    os.kill(wait_runs(site, 1)[0].pid, number)

    wait_runs(site, 3)
    site.wait_counts(succeeded=jobs, failed=0, running=0, waiting=0, delayed=0)
    assert [run.tag for run in site.runs()] == [1, 2, 3] and site.redis.client.llen(app.list_key()) == 0
