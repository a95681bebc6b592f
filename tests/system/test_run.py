"""`queue run` makes one attempt, with no store."""
import json
import signal

import pytest

from harness import EXEC, WARM, Site, is_running

MODES = pytest.mark.parametrize("mode", [EXEC, WARM], ids=["exec", "warm"])


def configure(site: Site, handler: str) -> None:
    site.configure(f"[handlers.job]\n{handler}", private=True)


@MODES
def test_it_prints_the_result_and_leaves_nothing_behind(site: Site, mode: str) -> None:
    configure(site, mode)
    payload = json.dumps({"large": "x" * 3_000_000})
    assert site.run("run", "job", "-", "--queue", "q", stdin=payload).stdout == payload
    (run,) = site.runs()
    assert (run.attempt, run.queue) == (1, "q") and not is_running(run.pid)
    assert site.json("run", "job", "7").items() >= {"outcome": "succeeded", "result": "7", "error": None}.items()
    assert not (site.folder / ".queue").exists()


@MODES
def test_a_failure_and_a_timeout_are_shown_and_not_retried(site: Site, mode: str) -> None:
    configure(site, f'{mode}\ntimeout = "3s"')
    failed = site.run("run", "job", '{"exit": 3, "stderr": "KeyError"}', status=1)
    assert failed.stdout == "" and "exited with status 3: KeyError" in failed.stderr and len(site.runs()) == 1
    report = json.loads(site.run("run", "job", '{"gate": "never"}', "--json", status=1).stdout)
    assert report["outcome"] == "failed" and "timeout" in report["error"]


@MODES
def test_an_interrupt_ends_the_handler(site: Site, mode: str) -> None:
    configure(site, mode)
    command = site.start("run", "job", '{"gate": "never"}')
    (run,) = site.wait_runs(1)
    command.signal(signal.SIGINT)
    assert command.wait() == 1 and "interrupted" in command.log() and not is_running(run.pid)


@pytest.mark.parametrize("handler, payload, shown", [
    ('command = ["no-such-program"]', "", "cannot start: cannot run"),
    ('command = "echo ImportError >&2; exit 1"\nmode = "warm"', "", "exited with status 1: ImportError"),
    ('command = "sleep 60"\nmode = "warm"\nstart_timeout = "100ms"', "", "start_timeout"),
    ('command = "exit 75"', "", "put off"),
    (WARM, "{", "must be JSON"),
    (WARM, '{"reply": "nonsense"}', "bad reply"),
    (WARM, '{"reply": {"ok": false, "retry": false, "error": "no row"}}', "dead at once: no row")])
def test_each_way_to_fail_names_its_cause(site: Site, handler: str, payload: str, shown: str) -> None:
    configure(site, handler)
    assert shown in site.run("run", "job", payload, status=1).stderr


def test_the_handler_has_its_environment_though_the_url_lacks_a_variable(site: Site) -> None:
    site.configure("""[handlers.job]
                      command = 'echo "$KEY $QUEUE_GROUP $QUEUE_HTTP_TOKEN"'
                      env = { KEY = "${SECRET}" }""", url="${NO_SUCH_URL}")
    assert site.run("run", "job", "--group", "g", env={"SECRET": "s", "QUEUE_HTTP_TOKEN": "t"}).stdout == "s g \n"
    assert "SECRET" in site.run("run", "job", status=2).stderr
    assert '"job"' in site.run("run", "jbo", status=2).stderr
