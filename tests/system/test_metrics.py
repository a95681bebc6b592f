import os
import signal
import subprocess

from harness import EXEC, WARM, wait_until
from harness.site import PROJECT
from web import Served


def test_promtool_accepts_the_metrics_whatever_the_names(site):
    site.configure("[queues.'a \"b\" \\ ü']\nconcurrency_limit = 0\nrate_limit = '5/1m'")
    served = Served(site)
    site.push_many([{}, {"queue": 'a "b" \\ ü'}])
    served.wait_metrics({r'waiting_by_reason{queue="a \"b\" \\ ü",reason="queue_limit"}': 1,
                         'jobs_total{handler="job",outcome="succeeded"}': 1})
    lint = subprocess.run(["promtool", "check", "metrics"], input=served.request("/metrics")[1], text=True,
                          capture_output=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


def test_the_alert_rules_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", PROJECT / "tests/system/alerts_test.yml"], check=True)


def test_outcomes_are_counted_and_outlive_the_worker(site):
    site.configure(f"[handlers.job]\n{EXEC}\nbackoff = '1h'")
    served = Served(site, "--workers", 1)
    site.push_many({"payload": {"exit": status}} for status in (0, 0, 1, 65, 75))
    site.push({"gate": "never", "attempts": 1})
    site.wait_runs(6)
    os.kill(wait_until(lambda: site.pool(served.supervisor)["workers"])[0]["pid"], signal.SIGKILL)
    counts = {"succeeded": 2, "failed": 1, "dead": 1, "later": 1, "died": 1}
    served.wait_metrics({f'jobs_total{{handler="job",outcome="{kind}"}}': count for kind, count in counts.items()}
                        | {"worker_restarts_total": 1, "dead": 1, 'delayed{queue="default"}': 2})


def test_latency_is_split_and_a_delay_is_no_wait(site, redis):
    served = Served(site, "--workers", 1)
    site.push({"sleep": 0.3}, delay="2s")
    seen = served.wait_metrics({'job_run_seconds_count{handler="job"}': 1})
    assert seen['job_wait_seconds_count{handler="job"}'] == seen['job_start_seconds_count{handler="job"}'] == 1
    assert seen['job_wait_seconds_sum{handler="job"}'] < 2
    assert seen['job_run_seconds_sum{handler="job"}'] >= 0.3
    assert seen['job_run_seconds_bucket{handler="job",le="0.25"}'] == 0


def test_a_blocked_job_has_an_age_and_is_not_claimable(site, redis):
    served = Served(site, "--workers", 1)
    site.run("pause", "--group", "g")
    site.push(group="g", queue="slow")
    site.push_many([{"payload": {"gate": "go"}}] * 3)
    wait_until(lambda: served.metrics().get('oldest_waiting_seconds{queue="slow"}', 0) > 0.5)
    served.wait_metrics({'waiting{queue="slow"}': 1, 'claimable{queue="slow"}': 0, 'claimable{queue="default"}': 2,
                         'waiting_by_reason{queue="slow",reason="paused"}': 1, 'deferrals_total{reason="paused"}': 1,
                         'waiting_by_reason{queue="default",reason="pool_full"}': 2,
                         'pool_constraint{constraint="max"}': 1, "pool_workers": 1, "pool_busy_workers": 1})
    site.open_gate("go")
    site.run("resume", "--group", "g")
    seen = served.wait_metrics({'jobs_total{handler="job",outcome="succeeded"}': 4, 'waiting{queue="slow"}': 0,
                                'oldest_waiting_seconds{queue="slow"}': 0})
    assert seen['job_wait_seconds_sum{handler="job"}'] > 0.5


def test_every_budget_has_its_use_and_limit(site):
    site.configure("""
        [queues.default]
        cost_budget = 9
        max_waiting = 50
        [groups.api]
        concurrency_limit = 2
        token_rate = "1000/1h"
        [groups.idle]
        rate_limit = "7/1m"
    """)
    served = Served(site, "--workers", 3)
    site.push_many([{"payload": {"gate": "go"}, "group": "api", "cost": 3, "tokens": 40}] * 5)
    budgets = [("queue", "default", "cost_budget", 6, 9), ("queue", "default", "max_waiting", 3, 50),
               ("group", "api", "concurrency_limit", 2, 2), ("group", "api", "token_rate", 80, 1000),
               ("group", "idle", "rate_limit", 0, 7)]
    served.wait_metrics({f'budget_{side}{{scope="{scope}",name="{name}",setting="{setting}"}}': value
                         for scope, name, setting, used, limit in budgets
                         for side, value in (("used", used), ("limit", limit))})
    # One scrape reads the totals and the groups in separate calls.
    wait_until(lambda: served.metrics()['deferrals_total{reason="group_limit"}'] >= 1)


def test_many_tenants_and_queues_make_few_series(site):
    site.configure('[groups."tenant:*"]\nconcurrency_limit = 4')
    site.push_many({"payload": {"gate": "go"}, "group": f"tenant:{n}"} for n in range(1500))
    site.push_many({"handler": "absent", "queue": f"q{n}"} for n in range(300))
    served = Served(site, "--workers", 1)
    seen = served.wait_metrics({'budget_used{scope="group",name="tenant:*",setting="concurrency_limit"}': 1,
                                'waiting_by_reason{queue="default",reason="pool_full"}': 1499})
    assert [name for name in seen if "tenant:" in name and "tenant:*" not in name] == []
    waiting = [count for name, count in seen.items() if name.startswith("waiting{")]
    assert (len(waiting), sum(waiting)) == (201, 1799)


def test_memory_sheds_and_restarts(site):
    site.configure(f"""
        [memory]
        limit = "1GiB"
        [pool]
        max_jobs = 1
        [handlers.warm]
        {WARM}
        [handlers.job]
        {EXEC}
        memory_limit = "40MiB"
        max_attempts = 1
    """)
    served = Served(site, "--workers", 1)
    site.push_many([{"handler": "warm"}] * 3 + [{"payload": {"hold_mib": 80, "gate": "never"}}])
    seen = served.wait_metrics({'sheds_total{handler="job"}': 1, 'handler_restarts_total{handler="warm"}': 2,
                                "memory_limit_bytes": 1 << 30})
    assert 0 < seen["memory_headroom_bytes"] < seen["memory_available_bytes"] < 1 << 30


def test_the_pool_is_still_measured_while_redis_is_down_or_hangs(site, redis):
    served = Served(site)
    site.push()
    own = {'jobs_total{handler="job",outcome="succeeded"}': 1}
    served.wait_metrics(own | {"store_up": 1})
    redis.process.send_signal(signal.SIGSTOP)
    served.wait_metrics(own | {"store_up": 0})
    redis.kill()
    assert 'waiting{queue="default"}' not in served.metrics()
    redis.start()
    served.wait_metrics(own | {"store_up": 1})


def test_guardrail_trips_are_counted(site):
    site.configure("[workflows.loop]\nmax_transitions = 2\nsteps = [{ name = 'again', handler = 'job' }]")
    served = Served(site)
    site.run("workflow", "start", "loop", '{"result": "{\\"_next_step\\": \\"again\\"}"}')
    served.wait_metrics({'guardrail_trips_total{guardrail="max_transitions"}': 1, 'workflow_runs{status="failed"}': 1,
                         'guardrail_trips_total{guardrail="deadline"}': 0,
                         'workflow_failures_total{workflow="loop",cause="max_transitions"}': 1})
