"""Sentinel and Cluster."""
import pytest
from deployments import Authority, Cluster, Sentinel, plain_call, start_replica, tls_options
from harness import RedisServer, free_port, wait_until


@pytest.mark.parametrize("planned", [True, False])
def test_a_pool_follows_a_sentinel_failover(site, planned):
    primary = site.redis
    replica = start_replica(primary, site.folder / "replica")
    sentinel = Sentinel(site.folder / "sentinel", primary.port)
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
    same = Sentinel(site.folder / "same", primary.port, primary_password="data", password="data")
    own = Sentinel(site.folder / "own", primary.port, primary_password="data", password="watch")

    def push(sentinel, rest, status):
        url = f"redis+sentinel://:data@127.0.0.1:{sentinel.port}/{rest}"
        return site.run("push", "job", "--redis", url, status=status).stderr

    push(same, "jobs", 0)
    push(own, "jobs/3?sentinel_password=watch", 0)
    own.client.execute_command("ACL", "SETUSER", "asker", "on", ">ask", "+sentinel|get-master-addr-by-name")
    push(own, "jobs?sentinel_username=asker&sentinel_password=ask", 0)
    assert sorted(primary.client.info("keyspace")) == ["db0", "db3"]
    assert f"sentinel 127.0.0.1:{own.port}: the password" in push(own, "jobs", 3)
    assert 'no service named "typo"' in push(same, "typo", 3)


def test_a_sentinel_over_tls_may_name_the_primary_by_an_address_that_its_certificate_lacks(site):
    authority = Authority(site.folder, "ca")
    certificate = authority.issue("shared", "DNS:localhost")
    primary_port, sentinel_port = free_port(), free_port()
    site.redis = RedisServer(site.folder / "redis", *tls_options(primary_port, authority, certificate))
    Sentinel(site.folder / "sentinel", primary_port, "--tls-replication", "yes",
             *tls_options(sentinel_port, authority, certificate))
    site.configure('tls = { ca = "ca.pem", cert = "shared.pem", key = "shared.key" }',
                   url=f"rediss+sentinel://localhost:{sentinel_port}/jobs")
    assert site.redis.fcall("queue_job", site.push())


def test_a_sentinel_and_a_server_are_not_taken_for_each_other(site, redis):
    sentinel = Sentinel(site.folder / "sentinel", redis.port)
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
    target.call("FUNCTION", "LOAD", "REPLACE", source.call("FUNCTION", "LIST", "WITHCODE")[0][-1])
    changes[1] += 1
    follower = target.client.pipeline(transaction=False)
    follower.execute_command("ASKING").execute_command("FCALL", "queue_push", 1, "{queue}", "job", "{}")
    assert "being migrated" in str(follower.execute(raise_on_error=False)[1])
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


def test_a_pool_follows_a_cluster_failover(site):
    cluster = Cluster(site.folder, 2)
    primary, replica = cluster.nodes
    plain_call(replica, "CLUSTER", "REPLICATE", cluster.ids[primary])
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    site.configure(url=primary.url, wait_replicas=1)
    site.work()
    site.push({"gate": "go"})
    site.wait_runs(1)
    site.run("push", "job", "--redis", replica.url)

    primary.kill()
    plain_call(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    site.open_gate("go")
    site.configure(url=replica.url)
    wait_until(lambda: site.run("status", status=None).status == 0)
    site.wait_counts(succeeded=2)
    assert len(site.runs()) == 2
