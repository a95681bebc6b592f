"""Whoever does what `queue doctor` says is rid of what it found."""
import re
import shlex
import signal
import tomllib

import pytest
from harness import wait_until
from test_doctor import QUICK, complaints, wait_finding


def commands_in(finding):
    return [shlex.split(command) for command in re.findall(r"`queue (.*?)`", finding["advice"])]


def reload(site, pool, toml, **redis):
    site.configure(toml, **redis)
    pool.signal(signal.SIGHUP)


def wait_gone(site, topic):
    wait_until(lambda: complaints(site), lambda seen: topic not in seen)


def seconds_in(text):
    return sum(float(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in re.findall(r"([\d.]+)(\w)", text))


def test_dead_jobs_of_a_run_are_retried_through_it(site):
    site.configure("[handlers.job]\ncommand = 'test -e fixed || exit 65'\n"
                   "[workflows.w]\nsteps = [{ name = 'a', handler = 'job' }]")
    site.run("workflow", "start", "w")
    site.drain()
    assert ["retry", "--all"] not in commands_in(complaints(site)["dead_jobs"])
    site.push()
    site.drain()
    site.write("fixed")
    *mending, purge = commands_in(complaints(site)["dead_jobs"])
    for command in mending:
        assert site.run(*command).stdout
    site.drain()
    site.wait_counts(dead=0, succeeded=2)
    assert purge[0] == "purge" and "dead_jobs" not in complaints(site)


def test_it_promises_no_retry_of_a_superseded_job(site):
    site.configure("[handlers.job]\ncommand = 'exit 65'")
    for _ in range(2):
        site.push(debounce="k", delay=0)
        site.drain()
    assert re.search("except .*expired.*superseded", complaints(site)["dead_jobs"]["advice"])
    assert site.json("retry", "--all") == {"retried": 1, "left": 1}


def test_jobs_that_nobody_can_run_are_cancelled_and_no_others(site):
    site.configure(QUICK)
    site.work()
    site.run("pause", "--queue", "other")
    _, stays = site.push_many([{"handler": "$gone away"}, {"queue": "other"}])
    (command,) = commands_in(wait_finding(site, "no_worker"))
    site.run(*command)
    assert "no_worker" not in complaints(site) and site.job(stays)["state"] == "waiting"


@pytest.mark.parametrize("choice", [0, 1], ids=["retry", "cancel"])
def test_a_stuck_order_key_goes_on(site, choice):
    site.configure("[handlers.job]\ncommand = 'test -e fixed || exit 65'")
    _, behind = site.push_many([{"order": "k"}] * 2)
    site.drain()
    site.write("fixed")
    finding = complaints(site)["order"]
    site.run(commands_in(finding)[choice][0], re.search(r"by job (\w+)", finding["message"])[1])
    site.drain()
    assert site.job(behind)["state"] == "succeeded"


def test_a_budget_that_is_raised_as_told_admits_the_job(site):
    site.configure("[queues.default]\ncost_budget = 5")
    pool = site.work()
    id = site.push(cost=8)
    setting, value = re.match(r"Raise (\S+) to at least (\d+)", wait_finding(site, "never_admitted")["advice"]).groups()
    assert tomllib.loads(f"{setting} = {value}") == {"queues": {"default": {"cost_budget": 8}}}
    reload(site, pool, f"[queues.default]\ncost_budget = {value}")
    site.wait_state(id, "succeeded")


def test_supervisors_agree_after_one_config_and_a_hup(site):
    site.configure("[retention]\ndead = '1d'")
    pools = [site.work(), site.work("--config", site.configure("[retention]\ndead = '2d'", file="other.toml"))]
    wait_finding(site, "supervisors", "same config")
    site.configure("[retention]\ndead = '1d'", file="other.toml")
    pools[1].signal(signal.SIGHUP)
    wait_gone(site, "supervisors")


def test_a_store_keeps_its_jobs_once_it_has_been_made_to_persist(site, redis):
    id = site.push()
    site.redis.call(*re.search(r"`(CONFIG .*?)`", complaints(site)["persistence"]["advice"])[1].split())
    wait_until(lambda: site.redis.client.info("persistence"),
               lambda info: not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"])
    assert "persistence" not in complaints(site)
    assert any(id.encode()[:13] in file.read_bytes() for file in site.redis.folder.glob("appendonlydir/*"))


def test_behind_a_providers_rate_it_says_when_the_backlog_clears(site):
    site.configure(QUICK + "concurrency_group = 'llm'\ntokens = 500\n[groups.llm]\ntoken_rate = '1000/1m'")
    site.work()
    site.push_many([{}] * 960)
    advice = wait_finding(site, "rate")["advice"]
    assert 7.9 <= seconds_in(re.fullmatch(r"At this rate the backlog clears in about (.*)\.", advice)[1]) / 3600 <= 8


def test_after_a_burst_the_limit_that_it_names_is_used_and_modest(site):
    site.configure(QUICK + "concurrency = 32\n[groups.api]\nconcurrency_limit = 1")
    pool = site.work()
    site.push_many([{"group": "api", "payload": {"sleep": 0.1}}] * 20_000)
    advice = wait_finding(site, "limit", "to clear it in")["advice"]
    before, value, after = re.search(r"about (.*)\. Raise groups.api.concurrency_limit from 1 to (\d+) .* in (.*)\.",
                                     advice).groups()
    assert value == "4" and seconds_in(before) == pytest.approx(4 * seconds_in(after), rel=0.05)
    reload(site, pool, QUICK + f"concurrency = 32\n[groups.api]\nconcurrency_limit = {value}")
    site.wait_counts(running=4)


def test_a_pool_that_is_widened_as_told_uses_its_workers(site):
    site.configure(QUICK + "[pool]\nmax_workers = 1")
    pool = site.work()
    site.push_many([{"payload": {"sleep": 0.1}}] * 1500)
    advice = wait_finding(site, "pool", "to clear it in")["advice"]
    value = int(re.search(r"pool.max_workers from 1 to (\d+)", advice)[1])
    reload(site, pool, QUICK + f"[pool]\nmax_workers = {value}")
    wait_until(lambda: len(site.pool(pool)["workers"]) == value)


def test_a_supervisor_and_a_repaired_program_get_the_job_done(site):
    site.configure("[handlers.job]\ncommand = ['./later']")
    id = site.push()
    (command,) = commands_in(complaints(site)["supervisors"])
    site.start(*command)
    wait_finding(site, "handler_failing", "Repair its program")
    site.write("draft", "#!/bin/sh\n").chmod(0o755)
    (site.folder / "draft").rename(site.folder / "later")
    assert site.wait_state(id, "succeeded")["attempts"] == 1
    assert complaints(site).keys().isdisjoint({"supervisors", "programs"})


def test_a_store_at_risk_takes_pushes_after_the_advice_on_replicas_and_memory(site):
    site.configure(wait_replicas=1)
    site.status()
    site.redis.call("CONFIG", "SET", "maxmemory", "100kb")
    seen = complaints(site)
    assert "lower redis.wait_replicas" in seen["replicas"]["advice"]
    assert "Raise maxmemory" in seen["store_memory"]["advice"] and seen["store_memory"]["severity"] == "problem"
    assert "appendonly yes" in seen["persistence"]["advice"]
    site.configure(wait_replicas=0)
    site.redis.call("CONFIG", "SET", "maxmemory", "100mb")
    site.push()
    assert complaints(site).keys().isdisjoint({"replicas", "store_memory"})
