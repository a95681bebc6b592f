"""Plans and limits that an application sets while the fleet runs, as its users see them."""
import signal
from collections import Counter

import pytest

from harness import WARM, peak_concurrency, wait_until

TENANTS = '[groups."tenant:*"]\nconcurrency_limit = 1\nrate_limit = "1000/1h"\n'
PRO = "[plans.pro]\nconcurrency_limit = 3\nweight = 3\n"


def test_a_plan_takes_effect_at_once_and_outlasts_its_place_in_the_config(site):
    site.configure(TENANTS + PRO)
    *_, last = site.push_many([{"group": "tenant:a", "payload": {"gate": "go"}}] * 6)
    supervisor = site.work("--workers", 5)
    site.wait_runs(1)
    assert site.redis.call("FCALL", "queue_limit", 1, "{queue}", "group", "tenant:a", "plan", "pro") == ["plan", "pro"]
    site.wait_runs(3)
    assert "(plans.pro.concurrency_limit)" in site.wait_reason(last, "group_limit")["message"]
    group = site.status()["groups"]["tenant:a"]
    assert (group["plan"], group["weight"]) == ("pro", 3)
    assert group["sources"] == {"concurrency_limit": "plans.pro", "weight": "plans.pro",
                                "rate_limit": 'groups."tenant:*"'}
    assert 'groups."tenant:*" (rate_limit), plans.pro (concurrency_limit, weight)' in site.run("status").stdout

    site.configure(TENANTS)
    supervisor.signal(signal.SIGHUP)
    (finding,) = wait_until(lambda: [each for each in site.json("doctor")["findings"] if each["topic"] == "plan"])
    assert finding["severity"] == "warning" and 'Plan "pro" has left the config' in finding["message"]
    assert site.status()["groups"]["tenant:a"]["concurrency_limit"] == 3
    site.open_gate("go")
    site.wait_counts(succeeded=6)
    assert peak_concurrency(site.runs()) == 3


def test_limits_are_set_listed_and_cleared(site):
    site.configure(TENANTS + PRO)
    assert site.run("limit").stdout == "No limit is set at run time.\n"
    shown = site.run("limit", "--group", "tenant:a", "plan=pro", "token_rate=2_000/min").stdout
    assert [line.split(None, 2) for line in shown.splitlines()[1:]] == [
        ["plan", "pro", "queue limit"], ["concurrency_limit", "3", "plans.pro"],
        ["rate_limit", "1000/1h", 'groups."tenant:*"'], ["token_rate", "2000/1m", "queue limit"],
        ["weight", "3", "plans.pro"]]
    assert site.json("limit", "--queue", "mail", "max_waiting=0") == {
        "queue": "mail", "settings": {"max_waiting": 0},
        "in_force": [{"key": "max_waiting", "value": "0", "source": "queue limit"}]}
    assert "max_waiting set by `queue limit`" in site.run("push", "job", "--queue", "mail", status=3).stderr
    assert site.json("limit") == {"queues": {"mail": {"max_waiting": 0}},
                                  "groups": {"tenant:a": {"plan": "pro", "token_rate": "2000/1m"}}}
    assert site.run("limit").stdout.splitlines()[-1].split() == ["tenant:a", "pro", "2000/1m"]
    site.run("limit", "--group", "tenant:a", "--clear", "token_rate")
    site.run("limit", "--queue", "mail", "--clear")
    assert site.json("limit") == {"queues": {}, "groups": {"tenant:a": {"plan": "pro"}}}


def test_the_list_has_every_tenant(site):
    site.configure(PRO)
    site.run("status")
    pipeline = site.redis.client.pipeline(transaction=False)
    for tenant in range(1500):
        pipeline.execute_command("FCALL", "queue_limit", 1, "{queue}", "group", f"t:{tenant}", "plan", "pro")
    pipeline.execute()
    assert site.json("limit")["groups"] == {f"t:{tenant}": {"plan": "pro"} for tenant in range(1500)}


@pytest.mark.parametrize("words, cause", [
    ("--group g weight=2 plan=gold", 'no plan "gold"'), ("--group g limit=2", 'no key "limit"'),
    ("--group g pro", "not a setting"), ("--group g clear=weight", "not a setting"),
    ("--group g --clear weight=2", "keys without values"), ("--group g concurrency_limit=", "whole number"),
    ("weight=2", "give --group G or --queue Q"), ("--clear", "give --group G or --queue Q"),
    ("--group g --queue q", "cannot be used together")])
def test_a_bad_setting_exits_2_and_sets_nothing(site, words, cause):
    site.configure(PRO)
    assert cause in site.run("limit", *words.split(), status=2).stderr
    assert site.json("limit") == {"queues": {}, "groups": {}}


def test_weights_share_a_full_provider(site):
    site.configure(f"{PRO}[groups.api]\nconcurrency_limit = 2\n"
                   f"[handlers.job]\n{WARM}\nconcurrency = 4\nconcurrency_group = 'api'")
    site.run("limit", "--group", "big", "plan=pro")
    site.push_many({"group": group, "payload": {"tag": group}} for group in ("small", "big") for _ in range(200))
    site.drain()
    assert 140 <= Counter(run.tag for run in site.runs()[:200])["big"] <= 160


def test_one_handler_calls_several_providers(site):
    site.configure('[groups.openai]\nconcurrency_limit = 2\n[groups."key:*"]\nconcurrency_limit = 1\n'
                   f"[handlers.job]\n{WARM}\nconcurrency = 8")
    by_flag = site.run("push", "job", '{"gate":"go","tag":"key:a"}', "--concurrency-group", "key:a").stdout.strip()
    by_call = site.redis.call("FCALL", "queue_push", 1, "{queue}", "job", '{"gate":"go","tag":"key:b"}',
                              "concurrency_group", "key:b")
    assert [site.job(id)["concurrency_group"] for id in (by_flag, by_call)] == ["key:a", "key:b"]
    site.push_many({"concurrency_group": provider, "group": f"tenant:{tenant}",
                    "payload": {"gate": "go", "tag": provider}}
                   for provider in ("openai", "key:a", "key:b") for tenant in range(4))
    site.work()
    site.wait_runs(4)
    site.overtake()
    site.open_gate("go")
    site.wait_counts(succeeded=15)
    assert [peak_concurrency(run for run in site.runs() if run.tag == provider)
            for provider in ("openai", "key:a", "key:b")] == [2, 1, 1]
