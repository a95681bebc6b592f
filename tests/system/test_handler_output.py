"""What becomes of a handler's output: its result, its error and the log."""
import json
import sys

import pytest

from harness import WARM

MIB = 1 << 20


def bash(site, script, settings="max_attempts = 1"):
    site.configure(f'[handlers.job]\ncommand = {json.dumps(["bash", "-c", script])}\n{settings}')


def run_one(site, script=None):
    id = site.push(script)
    site.drain()
    return site.job(id)


def test_a_result_that_goes_through_tee_is_whole(site):
    bash(site, "exec > >(sleep 0.3; tee log); seq 1000")
    assert run_one(site)["result"] == (site.folder / "log").read_text() == "".join(f"{n + 1}\n" for n in range(1000))


def test_an_error_that_goes_through_tee_is_whole(site):
    bash(site, "exec 2> >(sleep 0.3; tee log >&2); echo no such table >&2; exit 1")
    assert run_one(site)["error"].endswith("no such table")


def test_the_wait_for_output_is_no_part_of_a_timeout(site):
    bash(site, "exec > >(sleep 1.05; cat); echo whole", 'timeout = "1s"')
    assert run_one(site)["result"] == "whole\n"


@pytest.mark.parametrize("script", [f"head -c {16 * MIB + 1} /dev/zero", "yes"], ids=["by a byte", "endless"])
def test_a_result_past_the_limit_is_dead_at_once(site, script):
    bash(site, script, "backoff = 0")
    job = run_one(site)
    assert (job["state"], job["attempts"]) == ("dead", 1) and "16 MiB" in job["error"]


def test_an_error_has_the_end_of_stdout_and_the_log_has_not(site):
    bash(site, "echo a warning >&2; seq 10000; cat; exit 255")
    id = site.push("Fatal error")
    log = site.drain("--log-level", "debug").stderr
    error = site.job(id)["error"]
    assert "status 255: a warning" in error and error.endswith('10000\n"Fatal error"') and len(error) < 3000
    assert "a warning" in log and "Fatal" not in log


def test_a_timeout_has_the_end_of_stdout_too(site):
    bash(site, "echo connecting; sleep 600", 'timeout = "2s"\nmax_attempts = 1')
    assert run_one(site)["error"].endswith("connecting")


@pytest.mark.parametrize("fault", [{"exit": 3}, {"gate": "never"}], ids=["crash", "timeout"])
def test_a_warm_jobs_error_has_no_output_of_an_earlier_job(site, fault):
    site.configure(f'[handlers.job]\n{WARM}\nmax_attempts = 1\ntimeout = "3s"')
    _, id = site.push_many([{"payload": {"stderr": "a's invoice\n" * 20}}, {"payload": {"stderr": "b's own", **fault}}])
    log = site.drain("--workers", 1).stderr
    error = site.job(id)["error"]
    assert "invoice" not in error and ("b's own" in error) == ("exit" in fault) and "invoice" in log


def test_a_warm_jobs_error_has_no_output_of_a_job_beside_it(site):
    site.configure(f'[handlers.job]\n{WARM}\nmax_attempts = 1\nconcurrency = 2')
    crashing = site.push({"gate": "crash", "stderr": "b's own", "exit": 3})
    site.work("--workers", 1)
    site.wait_runs(1)
    site.wait_state(site.push({"stderr": "a's invoice\n"}), "succeeded")
    site.open_gate("crash")
    assert site.wait_state(crashing, "dead")["error"].endswith("status 3: b's own")


# Its stdout is buffered until it exits, which the payload "fatal" makes it do. It writes to stderr after each reply.
CHATTY = """
import fcntl, json, os, sys, termios, time
for line in open(3):
    job = json.loads(line)
    print("printed", job["payload"])
    if job["payload"] == "fatal":
        sys.exit(255)
    os.write(4, json.dumps({"id": job["id"], "ok": True}).encode() + b"\\n")
    time.sleep(0.1)
    print("done with", job["payload"], file=sys.stderr)
    while any(fcntl.ioctl(2, termios.FIONREAD, bytes(4))):  # until the worker has read that
        time.sleep(0.01)
    time.sleep(0.3)
"""


def test_a_warm_jobs_error_has_stdout_only_where_no_other_job_can_have_written_it(site):
    site.configure(f'[handlers.job]\ncommand = {json.dumps([sys.executable, "-I", "-c", CHATTY])}\nmode = "warm"\n'
                   'max_attempts = 1')
    _, after_another, first = site.push_many({"payload": text} for text in ("invoice", "fatal", "fatal"))
    assert "printed invoice" in site.drain("--workers", 1).stderr
    assert site.job(after_another)["error"] == "the handler exited with status 255"
    assert site.job(first)["error"].endswith("printed fatal")


def test_the_log_quotes_no_payload_and_no_reply(site):
    site.configure(f"[handlers.job]\n{WARM}\nmax_attempts = 1")
    ids = [site.run("push", "job", "secret, not JSON").stdout.strip(), site.push({"reply": "secret, no reply"}),
           site.push({"reply": {"id": "secret"}}), site.push({"reply": {"tokens": "secret"}})]
    assert "secret" not in site.drain("--workers", 1, "--log-level", "debug").stderr
    assert all("secret" in site.job(id)["error"] for id in ids)
