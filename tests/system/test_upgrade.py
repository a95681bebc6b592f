"""The function library of a server that pools of another format use: release 0.1.0's, and a later one's."""
import json
import math
import os
import re
import signal

import pytest
from deployments import Cluster
from harness import RedisServer, wait_until
from redis import Redis, ResponseError
from released_store.pool import OldPool, has_old_library, load_old_library
from test_service import Manager
from web import Served

WAITS = "waiting for the last pool of an earlier release"
# The least permissions, as the manual of release 0.1.0 lists them.
OLD_RULES = """~{queue}* &{queue}* +fcall +function|load +info +ping +select +subscribe +publish +time +wait
    +cluster|nodes +del +exists +unlink +hdel +hexists +hget +hgetall +hincrby +hkeys +hlen +hmget +hscan +hset
    +zadd +zcard +zrange +zrangebylex +zrangebyscore +zrem +zremrangebylex +zremrangebyrank +zscore
    +get +getrange +set +setrange +strlen +rename +lpop +lrange +rpush +zlexcount +zrevrangebylex""".split()


def test_a_new_pool_waits_ready_for_the_last_old_one_and_then_takes_over(site, redis):
    old, manager = OldPool(redis), Manager()
    new = Served(site, env=manager.env)
    new.supervisor.wait_log(WAITS)
    manager.wait_states("READY")
    manager.wait_status("Waiting for the last pool of an earlier release to stop")
    id = site.push()
    assert has_old_library(redis) and site.runs() == []
    old.stop()
    site.wait_state(id, "succeeded")
    assert new.supervisor.log().count(WAITS) == 1


@pytest.mark.parametrize("flags", [[], ["--once"]])
def test_a_waiting_pool_stops_cleanly(site, redis, flags):
    old = OldPool(redis)
    pool = site.start("work", *flags)
    pool.wait_log(WAITS)
    pool.signal(signal.SIGHUP)
    pool.wait_log("config reloaded")
    pool.stop()
    assert "lost" not in json.loads(old.call("beat", "pool", "{}"))


def test_commands_work_on_the_old_store_meanwhile_or_say_what_to_do(site, redis):
    old = OldPool(redis)
    options = {"queue": "mail", "group": 'a "b"', "limit": 2, "cost": 3, "tokens": 0, "priority": -5, "unique": "k"}
    rich, again, plain, later = site.push_many([{"payload": 1, **options}, options, {"payload": 2}, {"delay": "1h"}])
    assert options.items() <= site.job(rich).items() and again == rich
    assert [site.job(id)["state"] for id in (plain, later)] == ["waiting", "delayed"]
    assert {job["id"] for job in site.json("jobs")} == {rich, plain, later}
    for id in rich, plain:
        site.run("cancel", id)

    waiter = site.start("push", "job", "--wait")
    wait_until(lambda: redis.call("HLEN", "{queue}:waiters"))
    old.succeed(old.claim(), "the answer")
    assert waiter.wait() == 0 and waiter.stdout() == "the answer"

    site.wait_counts(waiting=0, delayed=1, succeeded=1, cancelled=2)
    assert "use the program of 0.1.0" in site.run("why", later, status=3).stderr
    assert "0.1.0 still has a pool" in site.run("push", "job", "--order", "k", status=3).stderr
    assert has_old_library(redis)


def test_a_condition_that_the_old_store_would_pass_over_is_refused(site, redis):
    OldPool(redis)
    assert "no run" in site.run("workflow", "signal", "r", "go", status=1).stderr
    for command in ("workflow signal r go --step s", "workflow list --group g", "workflow cancel --group g",
                    "jobs --run r"):
        assert "use the program of 0.1.0" in site.run(*command.split(), status=3).stderr


def test_a_push_waits_for_its_answer_across_the_upgrade(site, redis):
    old = OldPool(redis)
    waiter = site.start("push", "job", '{"result": "late"}', "--wait")
    wait_until(lambda: redis.call("HLEN", "{queue}:waiters"))
    old.stop()
    site.drain()
    assert waiter.wait() == 0 and waiter.stdout() == "late"


@pytest.mark.parametrize("listens", [True, False])
@pytest.mark.parametrize(("namespace", "database", "named"), [
    ("mail", 0, 'the namespace "mail"'), ("mail", 3, 'the namespace "mail"'),
    ("queue", 3, 'the namespace "queue" of database 3')])
def test_an_old_pool_elsewhere_is_named_and_stops_the_rollout(site, redis, namespace, database, named, listens):
    old = OldPool(redis, namespace, database)
    if not listens:
        old.stop_listening()
    for command in ["work"], ["push", "job"]:
        assert named in site.run(*command, status=3).stderr.replace("\\", "")
    assert has_old_library(redis) and redis.client.keys("{queue}*") == []
    old.stop()
    wait_until(lambda: site.run("push", "job", status=None).status == 0)


def test_a_push_works_beside_its_own_old_pool_even_if_another_stops_the_rollout(site, redis):
    own, other = OldPool(redis), OldPool(redis, "mail")
    assert "mail" in site.run("work", status=3).stderr
    assert site.push() == own.claim()
    other.stop()


def test_an_old_pool_that_is_cut_off_counts_until_its_lease_ends_and_then_its_job_comes_back(site, redis):
    old = OldPool(redis, lease_ms=5000)
    id = site.push()
    old.claim()
    old.stop_listening()
    site.configure(lease="3s")
    site.start("work").wait_log(WAITS)
    # A new pool that has taken over extends the lease, so only a reading from before that counts.
    lease_ends = math.inf
    while (seen := redis.call("ZSCORE", "{queue}:leases", "pool")) and has_old_library(redis):
        lease_ends = seen
    seconds, microseconds = redis.client.time()
    assert seconds * 1000 + microseconds / 1000 > lease_ends
    assert site.wait_state(id, "succeeded")["interruptions"] == 1


def test_an_old_pool_that_has_died_on_this_host_holds_nothing_up(site, redis):
    pool = site.work()
    (row,) = redis.client.hvals("{queue}:members")
    identity = re.search(r'\{"place".*?"birth":\d+\}', row)[0]
    pool.stop()
    redis.call("FLUSHALL")
    old = OldPool(redis, identity=identity)
    id = old.call("push", "job", "{}")
    old.claim()
    old.stop_listening()
    site.drain()
    assert site.job(id)["state"] == "succeeded"


def test_a_library_that_is_missing_is_left_for_the_old_pool_to_load(site, redis):
    old = OldPool(redis)
    redis.call("FUNCTION", "FLUSH")
    site.start("work").wait_log(WAITS)
    assert redis.call("FUNCTION", "LIST") == []
    load_old_library(redis)
    old.stop()
    site.wait_state(site.push(), "succeeded")


def test_a_new_pool_is_not_taken_for_an_old_one(site, redis):
    pool = site.work()
    site.wait_state(site.push(), "succeeded")
    load_old_library(redis)
    site.run("status", "--namespace", "mail")
    site.wait_state(site.push(), "succeeded")
    assert WAITS not in pool.log()


def test_the_permissions_of_the_old_manual_are_refused_untouched_with_what_is_missing(site):
    site.redis = redis = RedisServer(site.folder / "redis", "--enable-debug-command", "yes")
    old = OldPool(redis)
    id = old.call("push", "job", "{}")
    old.stop()
    redis.call("ACL", "SETUSER", "queue", "on", ">sesame", *OLD_RULES)
    site.configure(url=f"redis://queue:sesame@127.0.0.1:{redis.port}")
    before = redis.call("DEBUG", "DIGEST")
    missing = re.findall(r"\+[a-z|]+", site.run("work", status=3).stderr)
    assert has_old_library(redis) and redis.call("DEBUG", "DIGEST") == before
    redis.call("ACL", "SETUSER", "queue", *missing)
    site.drain()
    assert site.job(id)["state"] == "succeeded"


def test_the_first_calls_of_an_old_program_are_refused_so_that_it_exits(site, redis):
    site.push()
    assert int(redis.call("FCALL", "queue_version", 0)[0]) > 1, "or it would load its own library"
    for function in "queue_policy_offer", "queue_chores", "queue_join":
        with pytest.raises(ResponseError, match="^QUEUE_FORMAT .*upgrade this program"):
            redis.fcall(function, namespace="unused")


def test_a_pool_goes_on_beside_the_library_of_a_later_format(site, redis):
    pool = site.work()
    site.push({"gate": "go"})
    site.wait_runs(1)
    redis.call("FUNCTION", "LOAD", "REPLACE", """#!lua name=queue
        redis.register_function('queue_version', function() return {'99', 'digest', '3'} end)
        redis.register_function('queue_push', function() return 'from format 3' end)""")
    site.open_gate("go")
    site.wait_state(site.push(), "succeeded")
    site.wait_counts(succeeded=2)
    assert len(site.runs()) == 2 and "warn" not in pool.log()
    assert sorted(library[1] for library in redis.call("FUNCTION", "LIST")) == ["queue", "queue_2"]
    assert redis.fcall("queue_push") == "from format 3"


def test_an_old_library_gets_no_selector_that_it_would_pass_over(site, redis):
    old = OldPool(redis)
    kept = old.call("push", "job", "{}")
    site.run("purge", "--state", "waiting", "--handler", "other", "--yes", status=3)
    site.run("purge", "--state", "all", "--group", "other", "--yes", status=3)
    assert [job["id"] for job in site.json("jobs")] == [kept]


def test_a_full_redis_keeps_the_old_library_and_can_be_purged_through_it(site, redis):
    old = OldPool(redis)
    kept = old.call("push", "job", "{}")
    for _ in range(4):
        old.call("push", "job", "x" * 2_000_000, "queue", "junk")
    old.stop()
    redis.call("CONFIG", "SET", "maxmemory", redis.client.info("memory")["used_memory"] - 3_000_000)
    pool = site.start("work", "--queue", "default")
    pool.wait_log("out of memory")
    site.run("purge", "--state", "waiting", "--queue", "junk", "--yes")
    site.wait_state(kept, "succeeded")


def test_a_private_store_that_is_over_its_bound_gets_the_library(site):
    site.configure(private=True)
    site.work("--queue", "unused")
    id = site.push()
    store = Redis(unix_socket_path=os.path.relpath(site.folder / ".queue/store/redis.sock"), decode_responses=True)
    store.pipeline().execute_command("FUNCTION", "FLUSH").config_set("maxmemory", 1000).execute()
    assert site.job(id)["state"] == "waiting"
    wait_until(lambda: store.config_get("maxmemory") == {"maxmemory": "1000"})


def test_in_a_cluster_the_node_that_has_the_namespace_is_upgraded(site):
    cluster = Cluster(site.folder, 2)
    own, other = cluster.nodes
    site.configure(url=other.url)
    load_old_library(other)
    old = OldPool(own)
    site.start("work").wait_log(WAITS)
    id = site.push()
    assert has_old_library(own)
    old.stop()
    site.wait_state(id, "succeeded")
    assert has_old_library(other)
