"""What `queue doctor` says of a framework's Redis and jobs. No worker of a framework is needed for it."""
import json
from typing import Any

import pytest
from deployments import Cluster, plain_call
from harness import RedisServer, Site, wait_until

MESSAGES = {"sidekiq": json.dumps({"class": "Mail", "args": []}),
            "celery": json.dumps({"body": "", "headers": {"task": "mail"}, "properties": {}}),
            "laravel": json.dumps({"job": "Mail@fire", "data": {}})}
MARKERS = {"sidekiq": "queue:", "celery": "", "laravel": "queues:"}


def handler(framework: str, more: str = "", name: str = "app") -> str:
    return f"[handlers.{name}]\ncommand = ['sleep', '600']\nframework = '{framework}'\n{more}\n"


def found(site: Site, topic: str) -> list[Any]:
    return [each for each in json.loads(site.run("doctor", "--json", status=None).raw)["findings"]
            if each["topic"] == topic]


@pytest.mark.parametrize("framework", MESSAGES)
def test_a_list_that_nobody_reads_is_named_with_the_key_to_change(site: Site, framework: str) -> None:
    site.configure(handler(framework, "from = ['a']\nsource.prefix = 'p[1]:'")
                   + handler(framework, "from = ['b']\nsource.prefix = 'p[1]:'", "second"))
    marker, message, client = MARKERS[framework], MESSAGES[framework], site.redis.client
    client.rpush(f"p[1]:{marker}a", message)
    client.rpush(f"p[1]:{marker}b", message)
    client.rpush(f"queue-holding:{{p[1]:{marker}c}}", message)
    client.rpush(f"cart-{marker}7", '{"apples": 3}')
    client.rpush("p[1]:queues:a:notify", 1)
    client.sadd("old__kombu.binding.a", "a")
    assert found(site, "unread_list") == []

    client.rpush(f"p[1]:{marker}reports" + ("\x06\x163" if framework == "celery" else ""), message, message)
    client.rpush(f"old_{marker}a", message)
    reports, misplaced = found(site, "unread_list")
    assert "has 2 jobs" in reports["message"] and 'Add "reports" to handlers.app.from' in reports["advice"]
    assert misplaced["advice"].endswith('set handlers.app.source.prefix to "old_".')
    assert {reports["severity"], misplaced["severity"]} == {"warning"}


def test_each_node_of_a_cluster_is_searched(site: Site) -> None:
    cluster = Cluster(site.folder / "cluster", 2)
    first, second = cluster.nodes
    with second.client.pipeline(transaction=False) as pipeline:
        for slot in range(8192, 16384):
            pipeline.execute_command("CLUSTER", "SETSLOT", slot, "NODE", cluster.ids[second])
        pipeline.execute()
    wait_until(lambda: "8192-16383" in str(plain_call(first, "CLUSTER", "NODES")))
    site.configure(handler("sidekiq", f"source.url = '{first.url}'"))
    for key in (f"queue:q{number}" for number in range(12)):
        owner = cluster.nodes[int(str(plain_call(first, "CLUSTER", "KEYSLOT", key))) // 8192]
        owner.client.rpush(key, MESSAGES["sidekiq"])
    assert first.client.dbsize() and second.client.dbsize()
    *named, rest = found(site, "unread_list")
    assert len(named) == 10 and "2 shorter lists" in rest["message"]


def test_a_source_that_is_away_evicts_or_refuses_is_reported(site: Site) -> None:
    def verdict(url: str, topic: str = "source") -> str:
        site.configure(handler("celery", f"source.url = '{url}'"))
        finding, = found(site, topic)
        return f"{finding['severity']}: {finding['message']}"

    source = RedisServer(site.folder / "source", password="hunter2")
    url = f"redis://:hunter2@127.0.0.1:{source.port}"
    assert verdict(url).startswith("ok: ")
    source.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    assert verdict(url).startswith("warning: ") and "hunter2" not in site.run("doctor").stdout
    assert verdict(url.replace("hunter2", "wrong")).startswith("problem: ")
    source.call("ACL", "SETUSER", "default", "-scan")
    assert "refuses SCAN" in verdict(url, "unread_list")
    assert verdict("${NOT_SET}", "variables").startswith("note: handlers.app.source.url")
    source.kill()
    assert verdict(url).startswith("problem: ")
    site.run("doctor", status=1)


def test_jobs_that_lack_an_argument_are_reported_until_the_template_changes(site: Site) -> None:
    site.configure(handler("sidekiq", "jobs.'M*'.group = 'tenant:{args.0}'"))
    site.redis.client.lpush("queue:default", *[MESSAGES["sidekiq"]] * 2, json.dumps({"class": "Mail", "args": [1]}))
    site.work()
    finding, = wait_until(lambda: found(site, "lacking_argument"))
    assert "2 jobs of Mail lacked the argument {args.0}" in finding["message"]
    assert 'handlers.app.jobs."M*".group' in finding["advice"]
    site.configure(handler("sidekiq", "jobs.'M*'.group = 'mail'"))
    assert found(site, "lacking_argument") == []


def test_a_framework_with_no_redis_url_gets_a_warning(site: Site) -> None:
    site.configure(handler("sidekiq"), private=True)
    warning, = site.json("check")["warnings"]
    assert "handlers.app has no Redis URL" in warning
    assert site.run("check", env={"QUEUE_REDIS_URL": "redis://elsewhere"}).stderr == ""
    site.configure(handler("sidekiq", "source.url = '${APP_REDIS}'"), private=True)
    assert site.json("check")["warnings"] == []
