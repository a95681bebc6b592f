"""Redis goes back to an earlier state or starts anew. Here it breaks no connection, so no call fails to tell a pool."""
from signal import SIGHUP

import pytest

from faults import handler, wait_all_done
from harness import DURABLE, RedisServer, wait_until


def test_a_pool_whose_reload_was_forgotten_goes_on_working(site):
    site.configure(handler(), lease="2s")
    pool = site.work("--workers", 1)
    site.overtake()
    site.redis.copy_keys_to(1)
    site.configure(handler() + "\n[groups.new]\nconcurrency_limit = 0", lease="2s")
    pool.signal(SIGHUP)
    wait_until(lambda: site.status()["groups"].get("new", {}).get("concurrency_limit") == 0)
    site.redis.call("SWAPDB", 0, 1)
    site.wait_state(site.push(), "succeeded")
    site.wait_reason(site.push(group="new"), "group_limit")


@pytest.mark.parametrize("left", [2, 0], ids=["its worker is idle", "its worker is gone"])
def test_a_job_whose_outcome_was_forgotten_runs_again(site, left):
    site.configure("[pool]\nidle_grace = '100ms'\n" + handler(memory="'8MiB'"), lease="2s")
    pool = site.work("--min-workers", left, "--max-workers", 2)
    id = site.push({"gate": "first"})
    site.wait_runs(1)
    site.redis.copy_keys_to(1)
    # The other worker ends its job last, and so is the one to be woken.
    site.push({"gate": "second"})
    site.wait_runs(2)
    site.open_gate("first")
    site.wait_state(id, "succeeded")
    site.open_gate("second")
    wait_all_done(site, 2)
    wait_until(lambda: len(site.pool(pool)["workers"]) == left)
    site.wait_heartbeats()
    site.redis.call("SWAPDB", 0, 1)
    wait_all_done(site, 1)
    assert [run.id for run in site.runs()].count(id) > 1


def test_a_scan_that_a_restart_of_redis_interrupts_skips_nothing(site):
    site.redis = redis = RedisServer(site.folder / "redis", *DURABLE)
    site.configure()
    site.status()
    with redis.client.pipeline() as calls:
        for tenant in range(2000):
            calls.fcall("queue_limit", 1, "{queue}", "group", tenant, "concurrency_limit", 1)
        calls.execute()
    seen, cursor, pages = set(), "", 0
    while cursor or not pages:
        cursor, *page = redis.fcall("queue_2_list_limits", cursor)
        seen.update(page[::2])
        if (pages := pages + 1) == 2:
            assert cursor
            redis.kill()
            redis.start()
    assert len(seen) == 2000
