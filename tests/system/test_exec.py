"""Handlers that are a process a job."""
import base64
import json
import os
import signal
import sys

import pytest

from harness import EXEC, is_running, wait_until, wait_until_gone

MIB = 1 << 20


def shell(site, script, settings=""):
    site.configure(f"[handlers.job]\ncommand = {json.dumps(script)}\n{settings}")


def run_one(site, *flags, **options):
    id = site.push(**options)
    site.drain(*flags)
    return site.job(id)


def noted_pids(site, count):
    path = site.folder / "pids"
    return wait_until(lambda: list(map(int, path.read_text().split())) if path.exists() else [],
                      lambda pids: len(pids) == count)


def test_the_environment_describes_the_job_and_hides_the_supervisors_secrets(site):
    shell(site, ["env", "-0"], 'env = { MODEL = "small", HOME = "/elsewhere" }\nmax_attempts = 5')
    grouped, plain = site.push(queue="mail", group="tenant:ä b"), site.push()
    site.run("work", "--once", env={"INHERITED": "a=b\nc", "NOTIFY_SOCKET": str(site.folder / "notify"),
                                    "QUEUE_HTTP_TOKEN": "secret", "QUEUE_HTTP_ADMIN_TOKEN": "secret",
                                    "QUEUE_GROUP": "stale", "QUEUE_RUN": "stale"})

    def environment(id):
        return dict(line.split("=", 1) for line in site.job(id)["result"].split("\0")[:-1])

    assert environment(grouped).items() >= {
        "QUEUE_JOB_ID": grouped, "QUEUE_ATTEMPT": "1", "QUEUE_MAX_ATTEMPTS": "5", "QUEUE_NAME": "mail",
        "QUEUE_HANDLER": "job", "QUEUE_GROUP": "tenant:ä b", "MODEL": "small", "HOME": "/elsewhere",
        "INHERITED": "a=b\nc"}.items()
    assert not environment(plain).keys() & {"NOTIFY_SOCKET", "QUEUE_HTTP_TOKEN", "QUEUE_HTTP_ADMIN_TOKEN",
                                            "QUEUE_GROUP", "QUEUE_RUN"}


def test_it_runs_in_the_configs_folder_and_can_push_to_the_same_store_from_anywhere(site):
    site.write("app/run", "#!/bin/sh\npwd; cd /; queue push other\n").chmod(0o755)
    site.write("app/jobs.toml", '[handlers.job]\ncommand = ["./run"]')
    site.env["PATH"] += ":/nowhere"
    where = ["--config", "app/jobs.toml", "--redis", site.redis.url, "--namespace", "shop"]
    id = site.run("push", "job", *where).stdout.strip()
    site.drain(*where)
    folder, pushed = site.json("job", id, *where)["result"].split()
    assert folder == str(site.folder / "app")
    assert site.json("job", pushed, *where)["handler"] == "other"


def test_it_starts_clean_however_the_supervisor_was_started(site):
    site.configure('[handlers.job]\ncommand = ["cat", "/proc/self/status"]\n'
                   '[handlers.files]\ncommand = ["ls", "/proc/self/fd"]')
    status, files = site.push(), site.push(handler="files")
    untidy = ("import os, signal, sys; os.dup2(2, 40); os.close(0); os.close(1);"
              "[signal.signal(each, signal.SIG_IGN) for each in (signal.SIGCHLD, signal.SIGINT, signal.SIGUSR1)];"
              "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); os.execv(sys.argv[1], sys.argv[1:])")
    site.run("work", "--once", under=[sys.executable, "-c", untidy])
    fields = dict(line.split(":\t", 1) for line in site.job(status)["result"].splitlines())
    assert int(fields["SigBlk"], 16) == int(fields["SigIgn"], 16) == 0
    assert fields["NSpgid"] == fields["NSpid"]
    assert site.job(files)["result"].split() == ["0", "1", "2", "3"]  # the last is the listing's own


@pytest.mark.parametrize("payload", [b"", b"no newline", bytes(range(256)) * (16 * MIB // 256)],
                         ids=["empty", "text", "16 MiB of any bytes"])
def test_the_payload_is_stdin_and_stdout_is_the_result(site, payload):
    shell(site, ["cat"])
    id = site.run("push", "job", "-", stdin=payload).stdout.strip()
    site.drain()
    job = site.job(id)
    assert (base64.b64decode(job["result_base64"]) if "result_base64" in job else job["result"].encode()) == payload


@pytest.mark.parametrize("script, result", [
    ("echo unread", "unread\n"),
    ("exec <&-; sleep 0.1; echo closed", "closed\n"),
    ("head -c 300000 /dev/zero >&2; printf %300000s | wc -c; wc -c", f"300000\n{MIB}\n"),
    ("exec >&- 2>&-; cat >/dev/null", ""),
    ("setsid sleep 600 & echo left", "left\n"),
])
def test_no_use_of_the_pipes_blocks_it(site, script, result):
    shell(site, script)
    id = site.run("push", "job", "-", stdin=b"x" * MIB).stdout.strip()
    site.drain()
    assert (site.job(id)["state"], site.job(id)["result"] or "") == ("succeeded", result)


@pytest.mark.parametrize("script, attempts, cause", [
    ({"exit": 1}, 3, "status 1"), ({"exit": 9}, 3, "status 9"), ({"exit": 65}, 1, "status 65"),
    ({"signal": signal.SIGKILL}, 3, "SIGKILL"), ({"signal": signal.SIGTERM}, 3, "SIGTERM"),
])
def test_a_failure_uses_an_attempt_and_names_its_cause(site, script, attempts, cause):
    site.configure(f"[handlers.job]\n{EXEC}\nmax_attempts = 3\nbackoff = 0")
    id = site.push({"stderr": "x" * 10_000 + "\nthe last words", **script})
    log = site.drain().stderr
    job = site.job(id)
    assert (job["state"], job["attempts"]) == ("dead", attempts)
    assert cause in job["error"] and job["error"].endswith("the last words") and len(job["error"]) < 5000
    assert [(run.id, run.attempt) for run in site.runs()] == [(id, number + 1) for number in range(attempts)]
    assert any(id in line and "handler output" in line and "the last words" in line for line in log.splitlines())


def test_put_offs_use_no_attempt_however_many_there_are(site):
    shell(site, "echo >> runs; [ $(wc -l < runs) -gt 110 ] || exit 75", "max_attempts = 1\nbackoff = 0")
    site.push()
    site.work()
    site.wait_counts(succeeded=1)


def test_put_offs_are_failures_after_max_put_off(site):
    site.configure(f'[handlers.job]\n{EXEC}\nmax_attempts = 2\nbackoff = "100ms"\nmax_put_off = "1s"')
    id = site.push({"exit": 75})
    site.work()
    assert "max_put_off" in site.wait_state(id, "dead")["error"]
    first, *put_off, failed, last = site.runs()
    assert {run.attempt for run in (*put_off, failed)} == {1} and last.attempt == 2
    assert failed.started - first.ended >= 0.99


def test_backoff_follows_the_list_and_repeats_its_last(site):
    site.configure(f'[handlers.job]\n{EXEC}\nbackoff = ["0s", "300ms"]')
    id = site.push({"exit": 1, "attempts": 3})
    site.work()
    assert site.wait_state(id, "succeeded")["attempts"] == 4
    _, second, third, fourth = site.runs()
    assert min(third.started - second.ended, fourth.started - third.ended) >= 0.3


def test_a_dead_job_that_is_retried_has_fresh_attempts(site):
    site.configure(f"[handlers.job]\n{EXEC}\nmax_attempts = 2\nbackoff = 0")
    site.run("retry", run_one(site, script={"exit": 1})["id"])
    site.drain()
    assert [run.attempt for run in site.runs()] == [1, 2, 1, 2]


FAMILY = """
    note='echo $$ >> pids; exec sleep 600'
    sh -c "$note" &
    setsid sh -c "$note" &
    (setsid sh -c "$note" &)
    (env -i setsid sh -c "$note" &)
    sh -c "$note"
"""


@pytest.mark.parametrize("ending", ["timeout", "cancel", "worker", "supervisor"])
def test_the_whole_tree_is_ended(site, ending):
    shell(site, '[ -e pids ] && exit 0' + FAMILY, "timeout = 3\nmax_attempts = 1" if ending == "timeout" else "")
    id = site.push()
    supervisor = site.work("--workers", 1)
    family = noted_pids(site, 5)
    if ending == "timeout":
        assert "timeout" in site.wait_state(id, "dead")["error"]
        assert not any(map(is_running, family))
    elif ending == "cancel":
        site.run("cancel", id)
        site.wait_state(id, "cancelled")
    else:
        workers = wait_until(lambda: site.pool(supervisor)["workers"])
        os.kill(workers[0]["pid"] if ending == "worker" else supervisor.pid, signal.SIGKILL)
    wait_until_gone(family)


def test_a_timeout_sends_term_first_and_fails_even_a_handler_that_then_exits_well(site):
    shell(site, "trap 'echo tidied >&2; exit 0' TERM; sleep 600 & wait", 'timeout = "2s"\nmax_attempts = 1')
    job = run_one(site)
    assert job["state"] == "dead" and "timeout" in job["error"] and "tidied" in job["error"]


@pytest.mark.parametrize("script", ["trap '' TERM; sleep 600", "kill -STOP $$"])
def test_a_timeout_kills_what_does_not_obey(site, script):
    shell(site, script, 'timeout = "200ms"\nmax_attempts = 1')
    assert "timeout" in run_one(site)["error"]


def test_what_a_job_leaves_in_its_process_group_is_ended_with_it(site):
    shell(site, "sleep 600 & echo $!")
    site.work()
    wait_until_gone([int(site.run("push", "job", "--wait").stdout)])


def test_a_timeout_spares_a_daemon_that_an_earlier_job_started(site):
    shell(site, """[ -e pids ] && exec sleep 600; setsid sh -c 'echo $$ > pids; exec sleep 600' &
                   until [ -s pids ]; do sleep 0.01; done""", 'timeout = 3\nmax_attempts = 1')
    site.push()
    second = site.push()
    supervisor = site.work("--workers", 1)
    site.wait_state(second, "dead")
    [daemon] = noted_pids(site, 1)
    assert is_running(daemon)
    supervisor.stop()
    assert not is_running(daemon)


def test_higher_priority_goes_first_and_then_the_oldest(site, redis):
    site.push_many({"payload": {"tag": tag}, "priority": priority}
                   for tag, priority in enumerate([0, -100, 100, 0, 5, 100]))
    site.drain("--workers", 1)
    assert [run.tag for run in site.runs()] == [2, 5, 4, 0, 3, 1]


def test_a_delayed_job_starts_when_it_is_due(site, redis):
    site.work()
    far = site.push(delay="1h")
    site.wait_state(site.push(), "succeeded")
    site.wait_state(site.push(delay="500ms"), "succeeded")
    before, delayed = site.runs()
    assert delayed.started - before.ended >= 0.5
    assert site.job(far)["state"] == "delayed"


@pytest.mark.parametrize("retention", ["0s", "300ms"])
def test_retention_forgets_a_success_but_counts_it_and_keeps_the_dead(site, retention):
    site.configure(f'[retention]\nsucceeded = "{retention}"')
    dead, good = site.push({"exit": 65}), site.push()
    site.work("--workers", 1)
    site.wait_counts(succeeded=1, dead=1)
    wait_until(lambda: site.run("job", good, status=None).status == 1)
    assert site.run("push", "job", '{"result":"awaited"}', "--wait").stdout.strip() == "awaited"
    assert site.job(dead)["state"] == "dead"


def test_retention_by_size_drops_the_oldest(site):
    site.configure('[retention]\nmax_size = "350KB"\n[handlers.job]\ncommand = "printf %100000s"')
    ids = site.push_many([{}] * 10)
    site.work("--workers", 1)
    site.wait_counts(succeeded=10)
    wait_until(lambda: sorted(job["id"] for job in site.json("jobs", "--state", "succeeded")),
               lambda kept: kept == sorted(ids[-3:]))
