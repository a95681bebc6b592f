"""The migration of a store that release 0.1.0's library wrote, step by step. See also test_released_store.py."""
import json
import signal

import pytest
from harness import DURABLE, RedisServer, wait_until
from released_store.pool import OldPool

OLD_KEYS = ("accounts", "lanes", "lane:", "lane_index", "turns", "sets:", "workers:", "ready:", "heads:")


def fill(old, tenants, each, **options):
    """Returns the ids, tenant by tenant."""
    ids = []
    for first in range(0, tenants, 100):
        runs = [part for tenant in range(first, min(tenants, first + 100))
                for part in (json.dumps({"handler": "job", "group": f"t{tenant}", **options}), each, *["{}"] * each)]
        old.calls += 1
        text = old.call("push_batch", "filler", old.calls, *runs)[0]
        ids += [text[at:at + 28] for at in range(0, len(text), 28)]
    return ids


def replace_library(site):
    """As a command of another namespace does, which leaves the data of `queue` as it is."""
    wait_until(lambda: site.run("status", "--namespace", "other", status=None).status == 0)


def fields(reply):
    return dict(zip(reply[::2], reply[1::2]))


def waiting_ids(site):
    return [job["id"] for job in site.json("jobs", "--state", "waiting", "--limit", 100_000)]


def test_public_functions_work_before_and_after_every_step(site, flows):
    flows.configure('[workflows.ask]\nsteps = [{ name = "a", on = { go = "b" } }, { name = "b", end = true }]')
    redis, old = site.redis, OldPool(site.redis)
    ids = fill(old, 1, 2000) + fill(old, 150, 2)
    old.stop()
    replace_library(site)
    assert fields(redis.fcall("queue_job", ids[-1]))["state"] == "waiting"
    assert redis.call("HGET", "{queue}:meta", "format") == "1"

    stages = set()
    while True:
        ids.append(redis.fcall("queue_push", "job", "{}", "group", f"t{len(ids) % 3 * 149}"))
        assert {fields(redis.fcall("queue_job", id))["state"] for id in ids[::50] + ids[-2:]} == {"waiting"}
        if not (progress := redis.fcall("queue_2_migrate")):
            break
        stages.add(progress[0])
    assert len(stages) == 8 and len(ids) > 2310
    assert waiting_ids(site) == sorted(ids)
    status = site.status()
    assert status["jobs"]["waiting"] == status["queues"]["default"]["waiting"] == len(ids)
    assert status["handlers"]["job"]["waiting"] == len(ids)

    site.run("purge", "--state", "waiting", "--yes")
    assert [key for key in redis.client.keys() if key.removeprefix("{queue}:").startswith(OLD_KEYS)] == []


def test_tenants_keep_their_turns_and_a_job_pushed_meanwhile_stays_behind_its_lane(site, redis):
    old = OldPool(redis)
    ids = fill(old, 12, 1)
    old.stop()
    replace_library(site)
    late = redis.fcall("queue_push", "job", "{}", "group", "t0")
    site.drain("--workers", 1)
    assert [run.id for run in site.runs()] == [*ids, late]


@pytest.mark.parametrize("victim", ["command", "Redis"])
def test_it_survives_kills_and_shows_its_progress(site, victim):
    site.redis = redis = RedisServer(site.folder / "redis", "--appendonly", "yes")
    site.configure()
    old = OldPool(redis)
    ids = fill(old, 1500, 4) + fill(old, 1, 20_000)
    old.stop()
    replace_library(site)
    said = ""
    while redis.call("HGET", "{queue}:meta", "format") != "2":
        # Each command gets a few steps further before the kill, whatever the machine's load.
        with redis.client.monitor() as monitor:
            command = site.start("status")
            steps = 0
            for entry in monitor.listen():
                steps += entry["command"].startswith("FCALL queue_2_migrate")
                if steps == 9 or entry["command"].startswith("FCALL queue_2_status"):
                    break
            (command.process if victim == "command" else redis.process).send_signal(signal.SIGKILL)
        command.process.kill()
        command.wait()
        said += command.log()
        if victim == "Redis":
            redis.process.wait()
            redis.start()
    assert "migrating the store" in said and "total=26000" in said
    assert waiting_ids(site) == sorted(ids)
    assert site.status()["jobs"]["waiting"] == len(ids)


def test_a_redis_that_fills_up_is_migrated_all_the_same(site, redis):
    old = OldPool(redis)
    ids = fill(old, 50, 100)
    old.stop()
    replace_library(site)
    redis.call("CONFIG", "SET", "maxmemory", 1)
    assert site.status()["jobs"]["waiting"] == len(ids)


def test_a_pool_migrates_an_old_backup_that_is_restored_under_it(site):
    site.redis = redis = RedisServer(site.folder / "redis", "--enable-debug-command", "yes")
    site.configure(lease="2s")
    old = OldPool(redis)
    id = old.call("push", "job", '{"gate": "go"}', "queue", "kept")
    old.stop()
    redis.call("SAVE")
    site.work()
    site.wait_runs(1)
    redis.call("DEBUG", "RELOAD", "NOSAVE")
    site.wait_runs(2)
    site.open_gate("go")
    site.wait_state(id, "succeeded")


def test_a_running_job_is_counted_once_though_its_scan_starts_again(site):
    site.redis = redis = RedisServer(site.folder / "redis", *DURABLE)
    site.configure()
    old = OldPool(redis)
    for _ in range(600):
        old.call("push", "job", "{}")
        old.claim()
    old.stop_listening()
    redis.call("ZADD", "{queue}:leases", 0, "pool")
    replace_library(site)
    while (progress := redis.fcall("queue_2_migrate"))[0] != "running jobs" or not int(progress[1]):
        pass
    assert int(progress[1]) < 600
    redis.kill()
    redis.start()
    site.status()
    count = redis.call("EVAL", "return (cmsgpack.unpack(redis.call('HGET', '{queue}:rows', 'wpool\\t1')))", 0)
    assert count == 600
