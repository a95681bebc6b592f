"""Moving a framework's messages to the store and back. No application boots here: the handler's limit is 0."""
import base64
import json
import signal
import time

import pytest
from deployments import Cluster, Sentinel, plain_call, start_replica
from harness import RedisServer, Relay, wait_until
from redis import Redis

LISTS = {"sidekiq": "queue:{}", "celery": "{}", "laravel": "shop_queues:{}"}


def configure(site, framework="sidekiq", toml="", source=None, **redis):
    source = {"prefix": "shop_" if framework == "laravel" else ""} | ({"url": source} if source else {})
    tenant = "data.tenant" if framework == "laravel" else "args.0"
    site.configure(f"""{toml}
        [handlers.app]
        command = ["false"]
        framework = "{framework}"
        from = ["default", "mailers"]
        concurrency_limit = 0
        source = {{ {", ".join(f"{key} = {json.dumps(value)}" for key, value in source.items())} }}
        jobs.'*'.group = "tenant:{{{tenant}}}"
    """, **redis)


def message(serial, framework="sidekiq", queue="default", **headers):
    tenant = serial % 7
    if framework == "sidekiq":
        return json.dumps({"class": "Work", "queue": queue, "args": [tenant, 10**20 + serial], "jid": str(serial)})
    if framework == "celery":
        body = base64.b64encode(json.dumps([[tenant], {}, {}]).encode()).decode()
        return json.dumps({"body": body, "content-type": "application/json", "content-encoding": "utf-8",
                           "headers": {"task": "app.work", "id": str(serial), **headers},
                           "properties": {"body_encoding": "base64"}})
    return json.dumps({"id": str(serial), "displayName": "Work", "job": "Illuminate\\Queue\\CallQueuedHandler@call",
                       "attempts": 0,
                       "data": {"commandName": "Work", "command": f'O:4:"Work":1:{{s:6:"tenant";i:{tenant};}}'}})


def enqueue(server, messages, framework="sidekiq", queue="default"):
    key = LISTS[framework].format(queue)
    if framework == "laravel":
        server.client.pipeline().rpush(key, *messages).rpush(f"{key}:notify", *[1] * len(messages)).execute()
    else:
        server.client.lpush(key, *messages)
    return messages


def listed(server, framework="sidekiq", queue="default"):
    """Oldest first."""
    messages = server.client.lrange(LISTS[framework].format(queue), 0, -1)
    return messages if framework == "laravel" else messages[::-1]


def holding_lists(server):
    return server.client.keys("queue-holding:*")


def wait_moved(site, source, count):
    wait_until(lambda: not source.client.exists("queue:default") and not holding_lists(source))
    assert site.status()["jobs"]["waiting"] == count


def backlog(count, first=0):
    return [message(serial) for serial in range(first, first + count)]


@pytest.mark.parametrize("framework", LISTS)
def test_messages_go_in_and_come_back_unchanged_in_their_order(site, framework):
    configure(site, framework)
    redis, serials = site.redis, iter(range(10**4))

    def add(count, queue="default"):
        return enqueue(redis, [message(next(serials), framework, queue) for _ in range(count)], framework, queue)

    early, mail, elsewhere = add(700), add(3, "mailers"), add(1, "elsewhere")
    pool = site.work()
    site.wait_counts(waiting=703)
    late = add(2)
    site.wait_counts(waiting=705)
    assert site.status()["groups"]["tenant:3"]["waiting"] == 100
    wait_until(lambda: not redis.client.exists("shop_queues:default:notify"))
    assert str(pool.pid) in site.run("eject", "app", status=1).stderr

    pool.stop()
    newer = add(2)
    site.push(handler="app")
    assert site.json("eject", "app") == {"ejected": 705, "left": 1}
    assert [listed(redis, framework, queue) for queue in ("default", "mailers", "elsewhere")] == [
        early + late + newer, mail, elsewhere]
    assert redis.client.llen("shop_queues:default:notify") == (704 if framework == "laravel" else 0)
    assert site.json("eject", "app")["ejected"] == 0


def test_celery_keeps_its_priorities_and_etas(site):
    configure(site, "celery")
    (low,) = enqueue(site.redis, [message(0, "celery")], "celery", "default\x06\x166")
    delayed = enqueue(site.redis, [message(1, "celery", eta="2100-01-01T02:00:00+02:00")], "celery")
    site.drain()
    assert [(job["state"], job["priority"]) for job in sorted(site.json("jobs"), key=lambda job: job["state"])] == [
        ("delayed", 0), ("waiting", -6)]
    site.run("eject", "app")
    assert [listed(site.redis, "celery", queue) for queue in ("default\x06\x166", "default")] == [[low], delayed]


def test_only_what_is_due_and_ours_leaves_a_shared_set(site):
    configure(site)
    now = time.time()
    stay = {message(serial, queue="elsewhere"): now - 100 for serial in range(2500)} | {message(9000): now + 3600}
    stay[json.dumps({"class": "Work", "queue": "elsewhere", "args": ["\ud83d"]})] = now - 100
    site.redis.client.zadd("schedule", stay | {message(9001): now - 50, message(9002, queue="mailers"): 0})
    site.work()
    site.wait_counts(waiting=2)
    site.redis.client.zadd("retry", {message(9003): time.time() + 0.2})
    site.redis.client.zadd("schedule", {message(9004): 1})
    site.wait_counts(waiting=4)
    assert site.status()["queues"]["mailers"]["waiting"] == 1
    assert set(site.redis.client.zrange("schedule", 0, -1)) == stay.keys()


def test_laravels_delayed_jobs_come_and_so_do_those_of_a_dead_stock_worker(site):
    configure(site, "laravel")
    for serial, (kind, due) in enumerate([("delayed", -1), ("delayed", 90), ("reserved", -1), ("reserved", 90)]):
        site.redis.client.zadd(f"shop_queues:mailers:{kind}", {message(serial, "laravel"): time.time() + due})
    site.drain()
    site.run("eject", "app")
    assert sorted(listed(site.redis, "laravel", "mailers")) == [message(0, "laravel"), message(2, "laravel")]


@pytest.mark.parametrize("framework", LISTS)
def test_an_unreadable_message_is_dead_with_its_bytes_and_blocks_nothing(site, framework):
    configure(site, framework)
    broken = [b"\xff\x00 no JSON", b"", b"[1]", b'{"a": "' + b"x" * 5000]
    enqueue(site.redis, [broken[0], message(0, framework), *broken[1:], message(1, framework)], framework)
    site.drain()
    assert site.status()["jobs"]["waiting"] == 2
    dead, raw = site.json("jobs", "--state", "dead"), Redis(port=site.redis.port)
    fields = [raw.execute_command("FCALL", "queue_job", 1, "{queue}", job["id"]) for job in dead]
    assert [each[each.index(b"payload") + 1] for each in fields] == broken
    assert all(job["error"].startswith("its message cannot be read: ") for job in dead)


def test_a_message_past_the_limit_is_dead(site):
    configure(site)
    enqueue(site.redis, [json.dumps({"class": "Work", "args": ["x" * (16 << 20)]}), message(0)])
    site.drain()
    (dead,) = site.json("jobs", "--state", "dead")
    assert "the limit is 16 MiB" in dead["error"] and site.status()["jobs"]["waiting"] == 1


@pytest.mark.parametrize("request_of", [b"LINDEX", b"queue_2_intake\r"], ids=["source", "store"])
def test_a_lost_reply_loses_and_doubles_nothing(site, relay, request_of):
    configure(site, url=relay.url)
    pool, sent = site.work(), []
    while relay.lost < 4:
        relay.lose_reply_to(request_of)
        sent += enqueue(site.redis, backlog(300, len(sent)))
        wait_moved(site, site.redis, len(sent))
    relay.marker = None
    pool.stop()
    site.run("eject", "app", "--redis", site.redis.url)
    assert listed(site.redis) == sent


def test_pools_that_stall_and_die_lose_and_double_nothing(site):
    source = RedisServer(site.folder / "source")
    configure(site, source=source.url)
    pools, sent = [site.work() for _ in range(3)], []
    for turn in range(12):
        sent += enqueue(source, backlog(1500, len(sent)))
        victim = pools[turn % 3]
        victim.signal(signal.SIGSTOP if turn % 4 else signal.SIGKILL)
        wait_until(lambda: not source.client.exists("queue:default"))
        if turn % 4:
            victim.signal(signal.SIGCONT)
        else:
            victim.wait()
            pools[turn % 3] = site.work()
    wait_moved(site, source, len(sent))
    for pool in pools:
        pool.stop()
    wait_until(lambda: site.run("eject", "app", status=None).status == 0, timeout=60)
    assert listed(source) == sent


def test_a_pool_that_returns_with_a_finished_batch_is_refused(site):
    configure(site)
    site.drain()

    def offer(batch, known):
        request = {"handler": "app", "mark_name": "h", "known": known, "start": {"batch": batch, "taken": 0}}
        return json.loads(site.redis.fcall("queue_2_intake", json.dumps(request), "default\tapp\t\t\thh\t\t\t0",
                                           "\tWork", "", 1, message(0)))

    nothing = {"batch": "", "taken": 0}
    second = offer("second", offer("first", nothing)["mark"])
    assert offer("first", nothing) == second | {"is_stale": True}
    assert site.status()["jobs"]["waiting"] == 2


@pytest.mark.parametrize("successor", [("eject", "app"), ("work", "--once")], ids=["eject", "pool"])
@pytest.mark.parametrize("request_of", [b"SADD", b"queue_2_eject\r"], ids=["source", "store"])
def test_an_ejection_that_is_cut_short_is_finished_by_whatever_comes_next(site, request_of, successor):
    source = RedisServer(site.folder / "source")
    relay = Relay(source if request_of == b"SADD" else site.redis)
    configure(site, source=source.url)
    sent = enqueue(source, backlog(600))
    site.drain()

    configure(site, **({"source": relay.url} if relay.server is source else {"source": source.url, "url": relay.url}))
    relay.lose_reply_to(request_of if relay.server is source else site.json("jobs", "--newest")[0]["id"].encode())
    site.run("eject", "app", status=3)
    assert site.redis.call("HEXISTS", "{queue}:outboxes", "app")
    site.run(*successor)
    assert not site.redis.call("HEXISTS", "{queue}:outboxes", "app")
    site.run("eject", "app")
    assert listed(source) == sent
    relay.close()


def test_a_full_queue_leaves_the_rest_with_the_framework(site):
    configure(site, toml="[queues.default]\nmax_waiting = 10")
    sent = enqueue(site.redis, backlog(1000))
    site.drain()
    assert site.status()["jobs"]["waiting"] == 10 and listed(site.redis) == sent[10:]
    site.work()
    site.run("cancel", "--all")
    wait_until(lambda: len(listed(site.redis)) == 980)


def test_a_backlog_that_has_filled_redis_still_comes_in_and_goes_back(site):
    configure(site, "celery")
    site.drain()
    sent = enqueue(site.redis, [message(serial, "celery", eta="2100-01-01T00:00:00Z" if serial < 150 else None)
                                for serial in range(1000)], "celery")
    site.redis.call("CONFIG", "SET", "maxmemory", 1)
    site.drain()
    site.wait_counts(waiting=100, delayed=150)
    site.run("eject", "app")
    assert listed(site.redis, "celery") == sent


def test_two_sources_may_feed_one_handler(site):
    sources = [RedisServer(site.folder / f"source-{number}") for number in range(2)]
    configure(site, source="${SOURCE}")
    for source in sources:
        site.work(env={"SOURCE": source.url})
    # With a lane for each job, the store takes a batch in several calls.
    messages = [json.dumps({"class": "Work", "args": [tenant]}) for tenant in range(6000)]
    for number, source in enumerate(sources):
        enqueue(source, messages[number::2])
    wait_until(lambda: not any(source.client.exists("queue:default") or holding_lists(source) for source in sources))
    assert site.status()["jobs"]["waiting"] == 6000


def test_eject_finds_the_batch_of_a_pool_that_died(site):
    configure(site, toml="[queues.default]\nmax_waiting = 1")
    site.drain()
    store, sent = site.redis.call("HGET", "{queue}:intake", "store"), backlog(3)
    site.redis.call("RPUSH", f"queue-holding:{{queue:default}}:{store}", "source/batch", *sent[:2])
    enqueue(site.redis, sent[2:])
    site.run("eject", "app")
    assert listed(site.redis) == sent and not holding_lists(site.redis)


def test_a_pool_takes_only_the_queues_that_it_serves_and_follows_a_reload(site):
    configure(site)
    enqueue(site.redis, backlog(2))
    enqueue(site.redis, [message(2, queue="mailers")], queue="mailers")
    enqueue(site.redis, [message(3, queue="reports")], queue="reports")
    pool = site.work("--queue", "mailers,reports")
    site.wait_counts(waiting=1)
    site.write("queue.toml", (site.folder / "queue.toml").read_text().replace('"mailers"', '"reports"'))
    pool.signal(signal.SIGHUP)
    site.wait_counts(waiting=2)
    assert len(listed(site.redis)) == 2


def test_an_outage_of_the_source_is_logged_and_outlasted(site):
    source = RedisServer(site.folder / "source", password="secret")
    configure(site, source=f"redis://:${{SECRET}}@127.0.0.1:{source.port}/0")
    assert "handlers.app.source.url" in site.run("work", status=2).stderr
    site.env["SECRET"] = "secret"
    pool = site.work()
    source.kill()
    pool.wait_log("cannot move the framework's jobs")
    assert f"127.0.0.1:{source.port}" in site.run("work", "--once", status=3).stderr
    source.start()
    enqueue(source, backlog(1))
    site.wait_counts(waiting=1)
    pool.wait_log("moving the framework's jobs again")
    assert "secret" not in pool.log()


def test_a_source_that_forbids_the_removal_doubles_nothing(site):
    source = RedisServer(site.folder / "source")
    sent = enqueue(source, backlog(3))
    source.call("ACL", "SETUSER", "default", "-ltrim")
    configure(site, source=source.url)
    site.run("work", "--once", status=3)
    assert (listed(source), holding_lists(source), site.status()["jobs"]["waiting"]) == (sent, [], 0)


def test_the_frameworks_keys_may_be_on_other_nodes_of_a_cluster(site):
    cluster = Cluster(site.folder, 2)
    site.redis, other = cluster.nodes
    for key in ("queue:default", "schedule"):
        cluster.slot = plain_call(other, "CLUSTER", "KEYSLOT", key)
        cluster.begin_migration(site.redis, other)
        for node in (other, site.redis):
            plain_call(node, "CLUSTER", "SETSLOT", cluster.slot, "NODE", cluster.ids[other])
    configure(site)
    pool = site.work()
    sent = enqueue(other, backlog(300))
    mail = enqueue(site.redis, [message(300, queue="mailers")], queue="mailers")
    site.wait_counts(waiting=301)
    other.client.zadd("schedule", {message(301): 1})
    site.wait_counts(waiting=302)
    pool.stop()
    site.run("eject", "app")
    assert (listed(other), listed(site.redis, queue="mailers")) == ([*sent, message(301)], mail)


def test_the_source_is_followed_through_a_failover(site):
    primary = RedisServer(site.folder / "source")
    replica = start_replica(primary, site.folder / "replica")
    sentinel = Sentinel(site.folder / "sentinel", primary.port)
    configure(site, source=f"redis+sentinel://127.0.0.1:{sentinel.port}/jobs")
    site.work()
    sentinel.wait_for_replica()
    primary.kill()
    # The replica cannot be asked, since its promotion cuts its clients off.
    wait_until(lambda: sentinel.client.sentinel_get_master_addr_by_name("jobs")[1] == replica.port)
    enqueue(replica, backlog(2))
    site.wait_counts(waiting=2)


def test_eject_refuses_a_handler_without_a_framework(site):
    configure(site)
    assert "has no framework" in site.run("eject", "job", status=2).stderr
    assert 'did you mean "app"' in site.run("eject", "ap", status=2).stderr
