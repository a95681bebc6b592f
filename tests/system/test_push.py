"""queue push of one job, and its FCALL twin."""
import base64

import pytest
from redis import ResponseError

from harness import DURABLE, EXEC, RedisServer, wait_until

MIB = 1 << 20
CAPPED = ["sh", "-c", 'ulimit -v 200000; exec "$@" </dev/zero', "sh"]


def pushed(site, *words, **how):
    return site.job(site.run("push", *words, **how).stdout.strip())


def test_payloads_arrive_untouched(site, redis):
    for payload in ["[1,2]", "[]", "-5", "-hello", "--- title", "++", "status", "a=b", " \n ", "", "é☃"]:
        assert pushed(site, "job", payload)["payload"] == payload
    assert pushed(site, "job", "--", "--wait")["payload"] == "--wait"
    assert pushed(site, "job", stdin="never read")["payload"] == ""


def test_stdin_may_be_any_bytes(site, redis):
    every_byte = bytes(range(256))
    job = pushed(site, "job", "-", stdin=every_byte)
    assert base64.b64decode(job["payload_base64"]) == every_byte


def test_options_reach_the_store(site, redis):
    job = pushed(site, "job", "--priority", "-5", "--queue=a b", "--group", "é:{x}", "--limit=2", "--cost", 0,
                 "--tokens", 9, "--delay", "1h", "--unique", "k", "--unique-for", "5m")
    assert {"state": "delayed", "priority": -5, "queue": "a b", "group": "é:{x}", "limit": 2, "cost": 0, "tokens": 9,
            "unique": "k"}.items() <= job.items()
    assert pushed(site, "job", "--unique", "k")["id"] == job["id"]


def test_bad_options_push_nothing(site, redis):
    for flags in (["--priority", 101], ["--cost", -1], ["--tokens", 10**9 + 1], ["--limit", "1.5"], ["--queue", ""],
                  ["--group", "a\tb"], ["--unique", "k" * 257], ["--delay", "soon"], ["--timeout", "1s"]):
        assert flags[0] in site.run("push", "job", *flags, status=2).stderr
    assert site.json("jobs") == []


def test_the_limit_on_a_payload(site, redis):
    assert len(pushed(site, "job", "-", stdin=b"x" * 16 * MIB)["payload"]) == 16 * MIB
    assert "16MiB" in site.run("push", "job", "-", stdin=b"x" * (16 * MIB + 1), status=2).stderr


@pytest.mark.parametrize("words", ["push job -", "push --jsonl -", "push --jsonl /dev/zero"])
def test_endless_input_is_refused_within_a_cap_on_memory(site, redis, words):
    assert "16MiB" in site.run(*words.split(), under=CAPPED, status=2).stderr


def test_a_handler_that_the_config_lacks_gets_a_hint(site, redis):
    outcome = site.run("push", "jbo")
    assert 'did you mean "job"' in outcome.stderr
    assert site.job(outcome.stdout.strip())["state"] == "waiting"
    assert site.run("push", "job").stderr == ""


def test_max_waiting_holds_before_any_supervisor_has_run(site):
    site.configure("[queues.default]\nmax_waiting = 1")
    site.run("push", "job")
    assert "max_waiting" in site.run("push", "job", status=3).stderr


def test_a_lost_reply_pushes_nothing_twice(site, relay):
    relay.lose_reply_to(b"@lose@")
    id = site.run("push", "job", "@lose@").stdout.strip()
    assert relay.lost == 1
    assert [job["id"] for job in site.json("jobs")] == [id]


def test_an_id_that_cannot_be_printed_is_told_on_stderr(site, redis):
    outcome = site.run("push", "job", under=["sh", "-c", '"$@" >/dev/full', "sh"], status=1)
    assert site.json("jobs")[0]["id"] in outcome.stderr


def test_wait_prints_the_result_whatever_the_retention(site):
    site.configure('[retention]\nsucceeded = "0s"\n[handlers.cat]\ncommand = ["cat"]')
    site.work()
    assert site.run("push", "cat", "-", "--wait", stdin=bytes(range(256))).raw == bytes(range(256))
    assert site.json("jobs") == []


def test_wait_fails_with_its_job(site):
    site.configure(f"[handlers.job]\n{EXEC}\nmax_attempts = 1")
    site.work()
    outcome = site.run("push", "job", '{"exit": 7, "stderr": "no luck"}', "--wait", status=1)
    assert "no luck" in outcome.stderr and not outcome.stdout


def test_wait_ends_when_its_job_is_cancelled(site, redis):
    waiter = site.start("push", "job", "--wait")
    site.run("cancel", wait_until(lambda: site.json("jobs"))[0]["id"])
    assert waiter.wait() == 1 and "cancelled" in waiter.log()


def test_a_timeout_leaves_the_job_and_names_it(site, redis):
    outcome = site.run("push", "job", "--wait", "--timeout", "100ms", status=1)
    (job,) = site.json("jobs", "--state", "waiting")
    assert job["id"] in outcome.stderr


def test_wait_survives_a_restart_of_redis(site):
    site.redis = RedisServer(site.folder / "redis", *DURABLE)
    site.configure()
    waiter = site.start("push", "job", '{"result": "at last"}', "--wait")
    site.wait_counts(waiting=1)
    site.redis.kill()
    waiter.wait_log("trying")
    site.redis.start()
    site.drain()
    assert (waiter.wait(), waiter.stdout()) == (0, "at last")


def test_fcall_pushes_and_reads_a_job(site, redis):
    site.status()
    id = redis.fcall("queue_push", "job", '{"n":1}', "queue", "mail", "cost", 5)
    reply = redis.fcall("queue_job", id)
    fields = dict(zip(reply[::2], reply[1::2]))
    for key in ("id", "handler", "queue", "state", "payload"):
        assert fields[key] == site.job(id)[key]
    with pytest.raises(ResponseError, match="^QUEUE_INPUT.*cost"):
        redis.fcall("queue_push", "job", "", "cost", "plenty")
