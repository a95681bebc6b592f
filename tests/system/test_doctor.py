"""Each diagnosis, in a situation that really calls for it."""
import json
import os
import re
import threading
import time

import pytest
from harness import EXEC, WARM, free_port, wait_until

QUICK = f"[handlers.job]\n{WARM}\n"


def findings(site):
    return json.loads(site.run("doctor", "--json", status=None).raw)["findings"]


def complaints(site):
    return {each["topic"]: each for each in findings(site) if each["severity"] != "ok"}


def wait_finding(site, topic, advice=""):
    def look():
        time.sleep(0.2)  # so as not to be the load itself
        return complaints(site)

    return wait_until(look, lambda seen: topic in seen and advice in seen[topic]["advice"])[topic]


@pytest.fixture
def stream(site):
    """stream(RATE, SCRIPT, OPTION, VALUE...) pushes so many jobs a second until the test ends."""
    over, threads = threading.Event(), []

    def push(rate, script, *options):
        due = time.monotonic()
        while not over.wait(max(0, (due := due + 1 / rate) - time.monotonic())):
            site.redis.fcall("queue_push", "job", json.dumps(script), *options)

    def start(*arguments):
        threads.append(threading.Thread(target=push, args=arguments))
        threads[-1].start()

    yield start
    over.set()
    for thread in threads:
        thread.join()


def test_a_healthy_system_gets_a_clean_bill(site):
    site.configure(private=True)
    site.work()
    site.push_many([{}] * 3)
    wait_until(lambda: findings(site)[-1]["message"], lambda message: "3 jobs ran" in message)
    assert complaints(site) == {}
    assert site.run("doctor").stdout.endswith("All is well.\n")


def test_a_slow_store(site, redis):
    site.status()
    over = threading.Event()

    def keep_busy():
        while not over.is_set():
            redis.call("EVAL", "local start = redis.call('TIME') repeat local now = redis.call('TIME') "
                       "until (now[1] - start[1]) * 1e6 + now[2] - start[2] > 15000", 0)

    threads = [threading.Thread(target=keep_busy) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        wait_finding(site, "latency", "SLOWLOG")
    finally:
        over.set()
        for thread in threads:
            thread.join()


def test_a_store_that_is_absent_or_may_evict_exits_3(site, redis):
    redis.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    assert "noeviction" in site.run("doctor", status=3).stdout
    report = site.run("doctor", "--redis", f"redis://:hunter2@127.0.0.1:{free_port()}", status=3).stdout
    assert "program is in place" in report and "1 problem" in report and "hunter2" not in report


def test_programs_that_cannot_run(site):
    site.write("plain", "#!/bin/sh\n")
    for name, text in [("windows", "#!/bin/sh\r\n"), ("orphan", "#!/usr/bin/env no-such-language\n"), ("bin/own", "")]:
        site.write(name, text).chmod(0o755)
    faults = {'["no-such-program"]': "not on the PATH", '["./gone"]': "no file", '["./plain"]': "not executable",
              '["./windows"]': "Windows line ending", '["./orphan"]': "no-such-language",
              '["sh", "gone.sh"]': "no script", '"./gone --flag $X"': "no file"}
    sound = ['"cd bin && ./own"', '"A=1 cat | cat"', '"cat>/dev/null"', '["own"]\nenv = { PATH = "bin" }']
    site.configure("".join(f"[handlers.h{n}]\ncommand = {each}\n" for n, each in enumerate([*faults, *sound])))
    messages = [each["message"] for each in findings(site) if each["topic"] == "programs"]
    assert [fault in message for fault, message in zip(faults.values(), messages, strict=True)] == [True] * len(faults)
    site.run("doctor", status=1)


def test_jobs_that_nobody_can_run(site):
    site.configure("[queues.default]\ncost_budget = 5")
    site.push_many([{"handler": "absent"}, {"cost": 8}])
    assert "queue work" in complaints(site)["supervisors"]["advice"]
    site.work()
    assert '1 job of handler "absent"' in wait_finding(site, "no_worker", "[handlers.absent]")["message"]
    wait_finding(site, "never_admitted", "Raise queues.default.cost_budget to at least 8")


def test_supervisors_that_disagree(site):
    site.configure("[groups.api]\nconcurrency_limit = 3")
    site.work()
    site.work("--config", site.configure("[groups.api]\nconcurrency_limit = 5", file="other.toml"))
    assert "disagree" in complaints(site)["supervisors"]["message"]


# 20 jobs a second of a little over 0.1 s each keep a little over 2 running.
@pytest.mark.parametrize("topic, toml, workers, setting, least, most", [
    ("limit", "[groups.api]\nconcurrency_limit = 1", 4, "groups.api.concurrency_limit", 2, 5),
    ("budget", "[queues.default]\ncost_budget = 10", 4, "queues.default.cost_budget", 20, 50),
    ("pool", "", 1, "pool.max_workers", 2, 5),
], ids=["limit", "budget", "pool"])
def test_the_binding_bound_and_the_value_that_would_keep_up(site, stream, topic, toml, workers, setting, least, most):
    site.configure(QUICK + toml)
    site.work("--workers", workers)
    stream(20, {"sleep": 0.1}, "group", "api", "cost", 10)
    advice = wait_finding(site, topic, "to keep up")["advice"]
    assert least <= int(re.match(rf"Raise {re.escape(setting)} from \d+ to (\d+)", advice)[1]) <= most
    assert "without end" in wait_finding(site, "overload", "queues.default.max_waiting")["message"]
    assert complaints(site).keys() & {"limit", "budget", "rate", "pool", "memory"} == {topic}


def test_a_rate_that_arrivals_exceed_is_not_raised(site, stream):
    site.configure(QUICK + "[groups.'a*']\nrate_limit = '5/1s'")
    site.work("--workers", 4)
    stream(20, {}, "group", "api")
    advice = wait_finding(site, "rate", "will not clear")["advice"]
    assert 16 <= int(re.search(r"would take (\d+)/1s", advice)[1]) <= 26 and "Raise" not in advice
    wait_finding(site, "overload", "More workers would not help")


def test_memory_as_the_binding_bound(site, stream):
    site.configure(f"[memory]\nlimit = '400MiB'\n[handlers.job]\n{EXEC}\nmemory = '250MiB'")
    site.work("--max-workers", 8)
    stream(20, {"sleep": 0.1})
    wait_finding(site, "memory", "Raise memory.limit")


def test_one_burst_is_no_overload(site):
    site.configure(QUICK)
    site.work("--workers", 1)
    site.push_many([{"payload": {"sleep": 0.1}}] * 2000)
    assert "pool.max_workers from 1 to" in wait_finding(site, "pool", "to clear it in")["advice"]
    assert "overload" not in complaints(site)


def test_a_slow_handler(site, redis):
    site.work()
    site.push({"sleep": 2})
    assert "no pool setting" in wait_finding(site, "slow_handler", "It waits")["message"]


def test_too_high_a_throughput(site):
    site.configure(QUICK + "throughput = 64")
    site.push_many([{"payload": {"sleep": 0.003}}] * 300)
    pool = site.work("--workers", 1)
    wait_finding(site, "throughput", "Lower handlers.job.throughput")
    site.wait_counts(succeeded=300)
    pool.stop()
    site.configure(QUICK + "throughput = 1")
    site.push_many([{"payload": {"sleep": 0.003}}] * 100)
    site.work("--workers", 1)
    wait_until(lambda: findings(site)[-1]["message"], lambda message: "100 jobs ran" in message)


def test_a_host_short_of_cpu(site):
    site.configure("[handlers.job]\ncommand = 'while :; do :; done'\ntimeout = '300ms'\nbackoff = 0\nmax_attempts = 99")
    site.push_many([{}] * 24)
    # Beside other programs the pool gets too little of its CPU to be seen using it all. It then shows by late starts,
    # if a process that wakes must wait its turn.
    site.start("work", "--workers", 24, under=["taskset", "-c", str(max(os.sched_getaffinity(0))), "chrt", "-b", "0"])
    wait_finding(site, "cpu", "pool.max_workers")
