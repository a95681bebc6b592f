"""Sentinel and Cluster."""
import pytest
from deployments import Cluster, Sentinel, plain_call, start_replica
from harness import RedisServer, free_port, wait_until


@pytest.mark.parametrize("planned", [True, False])
def test_a_pool_follows_a_sentinel_failover(site, planned):
    primary = site.redis
    replica = start_replica(primary, site.folder / "replica")
    sentinel = Sentinel(site.folder / "sentinel", primary)
    site.configure(url=f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/jobs", wait_replicas=1)
    site.work()
    running = site.push({"gate": "go"})
    site.wait_runs(1)
    waiting = site.push(delay="1h")
    sentinel.wait_for_replica()

    if planned:
        sentinel.client.sentinel_failover("jobs")
    else:
        primary.kill()
    wait_until(lambda: sentinel.client.sentinel_get_master_addr_by_name("jobs")[1] == replica.port)
    wait_until(lambda: replica.client.pubsub_channels("{queue}*"))
    replica.fcall("queue_push", "job", "null")
    site.open_gate("go")

    site.wait_counts(succeeded=2)
    assert site.job(running)["attempts"] == 1
    assert site.job(waiting)["state"] == "delayed"


def test_sentinels_with_passwords(site):
    primary = RedisServer(site.folder / "redis", password="data")
    same = Sentinel(site.folder / "same", primary, primary_password="data", password="data")
    own = Sentinel(site.folder / "own", primary, primary_password="data", password="watch")

    def push(sentinel, rest, status):
        url = f"redis+sentinel://:data@127.0.0.1:{sentinel.port}/{rest}"
        return site.run("push", "job", "--redis", url, status=status).stderr

    push(same, "jobs", 0)
    push(own, "jobs/3?sentinel_password=watch", 0)
    assert sorted(primary.client.info("keyspace")) == ["db0", "db3"]
    assert f"sentinel 127.0.0.1:{own.port}: the password" in push(own, "jobs", 3)
    assert 'no service named "typo"' in push(same, "typo", 3)


def test_a_sentinel_and_a_server_are_not_taken_for_each_other(site, redis):
    sentinel = Sentinel(site.folder / "sentinel", redis)
    assert "it is a Sentinel" in site.run("status", "--redis", f"redis://127.0.0.1:{sentinel.port}", status=3).stderr
    url = f"redis+sentinel://127.0.0.1:{redis.port}/jobs"
    assert "not a Sentinel" in site.run("status", "--redis", url, status=3).stderr


def test_a_pool_follows_its_slot_through_a_cluster(site):
    cluster = Cluster(site.folder, 3)
    source, target, entrance = cluster.nodes
    site.configure(url=entrance.url)
    site.work()
    site.push({"gate": "go"})
    site.wait_runs(1)
    site.push_many([{}] * 3)
    assert entrance.client.keys() == []

    # Half of the keys are on each node, and nothing may touch either half.
    cluster.begin_migration(source, target)
    cluster.move_keys(source, target, [key for key in source.client.keys() if key != "{queue}:meta"][::2])
    changes = [node.client.info("persistence")["rdb_changes_since_last_save"] for node in (source, target)]
    site.open_gate("go")
    for node in cluster.nodes:
        assert "being migrated" in site.run("push", "job", "--redis", node.url, status=3).stderr
    assert [node.client.info("persistence")["rdb_changes_since_last_save"] for node in (source, target)] == changes

    cluster.finish_migration(source, target)
    site.wait_counts(succeeded=4)
    assert len(site.runs()) == 4
    assert source.client.keys() == []

    # With the node of its URL gone, the pool still finds the slot.
    entrance.kill()
    for kind in ("normal", "pubsub"):
        plain_call(target, "CLIENT", "KILL", "TYPE", kind)
    site.run("push", "job", "--wait", "--redis", source.url)
