"""A store that restarts, forgets, refuses or fills up under a pool that has jobs in hand."""
import shutil
import time
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from faults import MODES, handler, outcome, parent_of, wait_all_done
from harness import DURABLE, EXEC, RedisServer, free_port, is_running, wait_until, wait_until_gone
from harness.signals import family, send

OUT, BACK = "the store does not answer", "the store answers"


@pytest.fixture
def durable(site):
    site.redis = RedisServer(site.folder / "redis", *DURABLE)
    return site.redis


def has_ended(site):
    return all(run.ended < float("inf") for run in site.runs())


@MODES
def test_outcomes_are_held_through_an_outage_of_several_leases_which_is_logged_once(site, durable, mode):
    site.configure(handler(mode), lease="2s")
    pools = [site.work("--workers", 2), site.work("--workers", 2)]
    ids = site.push_many([{"payload": {"gate": "go"}}] * 4)
    site.wait_runs(4)
    durable.kill()
    site.open_gate("go")
    wait_until(lambda: has_ended(site))
    wait_until(lambda: all(OUT in pool.log() for pool in pools))
    lines = [pool.log().count("\n") for pool in pools]
    time.sleep(4)  # the outage itself
    durable.start()
    assert [outcome(site, id) for id in ids] == [(1, 0)] * 4
    wait_until(lambda: all(BACK in pool.log() for pool in pools))
    assert [pool.log().count(OUT) for pool in pools] == [1, 1]
    assert [pool.log().split(BACK)[0].count("\n") for pool in pools] == lines
    wait_all_done(site, 4)


def test_after_an_outage_a_supervisor_has_a_whole_lease_to_come_back(site, durable):
    site.configure(handler(), lease="3s")
    late = site.work()
    id = site.push({"gate": "go"})
    site.wait_runs(1)
    early = site.work()
    durable.kill()
    late.signal(SIGSTOP)
    time.sleep(3.2)  # the outage outlasts the lease
    durable.start()
    early.wait_log(BACK)
    site.wait_heartbeats(1)
    assert site.job(id)["interruptions"] == 0
    late.signal(SIGCONT)
    site.open_gate("go")
    assert outcome(site, id) == (1, 0)


@MODES
def test_only_jobs_that_hold_a_limit_are_interrupted_by_an_outage(site, durable, mode):
    site.configure(handler(mode), lease="2s")
    site.work("--workers", 2)
    limited, free = site.push({"gate": "go"}, group="scarce", limit=1), site.push({"gate": "go"})
    pids = {run.id: run.pid for run in site.wait_runs(2)}
    durable.process.send_signal(SIGSTOP)
    wait_until_gone([pids[limited]])
    assert is_running(pids[free])
    durable.process.send_signal(SIGCONT)
    site.open_gate("go")
    assert (outcome(site, limited), outcome(site, free)) == ((1, 1), (1, 0))


def test_a_pool_can_be_stopped_during_an_outage_and_its_jobs_are_not_lost(site, durable):
    site.configure('[pool]\nshutdown_grace = "0s"\n' + handler(), lease="10m")
    supervisor = site.work()
    id = site.push({"gate": "go"})
    site.wait_runs(1)
    durable.kill()
    left = family(supervisor)
    supervisor.signal(SIGTERM)
    assert supervisor.wait() == 0
    wait_until_gone(left)
    durable.start()
    site.open_gate("go")
    site.drain()
    assert outcome(site, id) == (1, 1)


@pytest.mark.parametrize("how", ["restart", "FLUSHALL"])
def test_a_store_that_has_lost_everything_gets_its_limits_back_and_repeats_no_id(site, how):
    site.configure(handler(concurrency_limit=1) + f"\n[handlers.other]\n{EXEC}", lease="5s")
    supervisor = site.work("--workers", 3)
    lost = site.push({"gate": "old"})
    site.wait_runs(1)
    if how == "restart":
        site.redis.kill()
        site.redis.start()
    else:
        site.redis.call(how)
    supervisor.wait_log("joined again")
    site.open_gate("old")
    wait_until(lambda: has_ended(site))
    ids = site.push_many([{"payload": {"gate": "go"}}] * 3)
    site.wait_runs(2)
    site.overtake("other")
    assert len(site.runs()) == 2
    site.open_gate("go")
    wait_all_done(site, 4)
    assert lost not in ids


def roll_back(site, snapshot, pool):
    """As a failover to a replica that was behind, and so quick that none of the pool's calls fails."""
    send(frozen := family(pool), SIGSTOP)
    site.redis.kill()
    shutil.copy(snapshot, site.redis.folder / "dump.rdb")
    site.redis.start()
    send(frozen, SIGCONT)


def take_snapshot(site):
    site.redis.call("SAVE")
    return shutil.copy(site.redis.folder / "dump.rdb", site.folder / "snapshot")


@pytest.mark.parametrize("worker_is_gone", [False, True])
def test_a_job_whose_outcome_was_rolled_back_runs_again(site, worker_is_gone):
    site.configure(handler(concurrency_limit=3), lease="10m")
    supervisor = site.work("--workers", 3)
    ids = site.push_many([{"payload": {"gate": "go"}}] * 3)
    workers = [parent_of(run.pid) for run in site.wait_runs(3)]
    snapshot = take_snapshot(site)
    site.open_gate("go")
    wait_all_done(site, 3)
    if worker_is_gone:
        send(workers, SIGKILL)
        wait_until(lambda: site.pool(supervisor)["workers"], lambda now: now and now[0]["pid"] not in workers)
    roll_back(site, snapshot, supervisor)
    wait_all_done(site, 3)
    assert sorted(run.id for run in site.runs()) == sorted(ids * 2)


def test_a_job_whose_start_was_rolled_back_ends_up_running_once(site):
    site.configure(handler(concurrency_limit=1), lease="10m")
    supervisor = site.work("--workers", 2)
    site.run("pause", "--queue", "default")
    id = site.push({"gate": "go"})
    snapshot = take_snapshot(site)
    site.run("resume", "--queue", "default")
    (first,) = site.wait_runs(1)
    roll_back(site, snapshot, supervisor)
    wait_until_gone([first.pid])
    site.run("resume", "--queue", "default")
    site.open_gate("go")
    assert outcome(site, id) == (1, 0)
    wait_all_done(site, 1)


def be_a_replica(redis):
    redis.call("REPLICAOF", "127.0.0.1", free_port())
    return lambda: redis.call("REPLICAOF", "NO", "ONE")


def be_busy(redis):
    redis.call("CONFIG", "SET", "busy-reply-threshold", 10)
    connection = redis.client.connection_pool.get_connection("EVAL")
    connection.send_command("EVAL", "while true do end", 0)
    return lambda: (redis.call("SCRIPT", "KILL"), connection.disconnect())


def be_loading(redis):
    redis.call("DEBUG", "POPULATE", 400, "ballast", 1024)
    redis.call("CONFIG", "SET", "key-load-delay", 5000, "loading-process-events-interval-bytes", 1024)
    connection = redis.client.connection_pool.get_connection("DEBUG")
    connection.send_command("DEBUG", "RELOAD")
    return connection.read_response


@pytest.mark.parametrize("trouble, word", [(be_a_replica, "READONLY"), (be_busy, "BUSY"), (be_loading, "LOADING")])
def test_jobs_in_hand_outlast_a_store_that_refuses_for_a_while(site, trouble, word):
    site.redis = RedisServer(site.folder / "redis", "--enable-debug-command", "yes", "--rdbcompression", "no")
    site.configure(handler(), lease="2s")
    supervisor = site.work("--workers", 2)
    ids = site.push_many([{"payload": {"gate": "go"}}] * 4)
    site.wait_runs(2)
    mend = trouble(site.redis)
    supervisor.wait_log(word)
    site.open_gate("go")
    wait_until(lambda: has_ended(site))
    mend()
    assert [outcome(site, id) for id in ids] == [(1, 0)] * 4
    supervisor.wait_log(BACK)
    assert supervisor.log().count(OUT) == 1 and len(site.runs()) == 4


def test_functions_that_are_flushed_again_and_again_cost_no_job_a_second_run(site, redis):
    ids = site.push_many([{}] * 12)
    site.start("work", "--workers", 2)
    for count in range(1, 12, 2):
        site.wait_runs(count)
        redis.call("FUNCTION", "FLUSH")
    wait_all_done(site, 12)
    assert sorted(run.id for run in site.runs()) == ids


def test_a_store_that_refuses_one_call_only_is_logged_once(site):
    site.configure(lease="1s")
    supervisor = site.work()
    site.redis.client.pipeline().delete("{queue}:reports").set("{queue}:reports", "spoilt").execute()
    supervisor.wait_log("WRONGTYPE")
    wait_until(lambda: site.redis.client.info("commandstats")["cmdstat_fcall"]["failed_calls"] >= 5)
    site.redis.call("DEL", "{queue}:reports")
    supervisor.wait_log(BACK)
    assert supervisor.log().count("WRONGTYPE") == 1


def test_a_new_pool_drains_a_store_that_is_already_full(site):
    site.configure(handler(max_attempts=2, backoff='"10ms"'))
    site.push_many([{"payload": {"exit": 1, "attempts": 1}}, {"payload": {"exit": 65}}, {}])
    site.redis.call("CONFIG", "SET", "maxmemory", 1)
    assert "out of memory" in site.run("push", "job", status=3).stderr
    site.configure(handler(max_attempts=2, backoff='"10ms"', concurrency_limit=1))
    supervisor = site.work()
    site.wait_counts(succeeded=2, dead=1)
    site.run("purge", "--state", "dead", "--yes")
    supervisor.stop()
    assert "the store" not in supervisor.log()


def test_a_pool_waits_for_room_to_load_its_functions(site, redis):
    id = site.push()
    redis.call("FUNCTION", "FLUSH")
    redis.call("CONFIG", "SET", "maxmemory", 1)
    supervisor = site.start("work")
    supervisor.wait_log("out of memory")
    redis.call("CONFIG", "SET", "maxmemory", 0)
    site.wait_state(id, "succeeded")
    assert supervisor.log().count("out of memory") == 1


def test_a_pool_leaves_data_that_turns_newer_untouched(site):
    site.configure('[pool]\nshutdown_grace = "0s"\n' + handler(), lease="2s")
    supervisor = site.work("--workers", 2)
    site.push({"gate": "go"})
    site.wait_runs(1)
    site.redis.call("HSET", "{queue}:meta", "format", 999)
    changes = site.redis.client.info()["rdb_changes_since_last_save"]
    site.open_gate("go")
    assert supervisor.wait() == 3 and "format 999" in supervisor.log()
    assert site.redis.client.info()["rdb_changes_since_last_save"] == changes


@MODES
def test_the_password_is_in_no_log_output_or_command_line(site, mode):
    secret = "hunter2-sesame"
    site.redis = RedisServer(site.folder / "redis", "--appendonly", "yes", password=secret)
    site.configure(handler(mode), url=site.redis.url.replace("//", f"//:{secret}@"), lease="2s")
    supervisor = site.work("--log-level", "debug")
    id = site.push({"gate": "go"})
    site.wait_runs(1)
    shown = [Path(f"/proc/{pid}/cmdline").read_text() for pid in family(supervisor)]
    site.redis.kill()
    supervisor.wait_log(OUT)
    shown.append(site.run("status", status=3).stderr)
    site.open_gate("go")
    site.redis.start()
    site.wait_state(id, "succeeded")
    for words in ["status"], ["status", "--json"], ["sizing"], ["check"], ["job", id]:
        said = site.run(*words)
        shown += [said.stdout, said.stderr]
    supervisor.stop()
    assert not any(secret in text for text in [*shown, supervisor.log(), supervisor.stdout()])
