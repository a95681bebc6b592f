"""A pool uses its host's CPUs and Redis's connections, and overruns neither."""
import json
import os
import sys

import pytest
import redis

from harness import WARM, RedisServer, descendants, is_running, wait_until
from web import Served

NAP = '[handlers.nap]\ncommand = ["sleep", "600"]\n'
SPIN = '[handlers.spin]\ncommand = "until [ -e done ]; do :; done"\n'


@pytest.fixture
def one_cpu():
    """Commands that the test starts inherit it."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield
    os.sched_setaffinity(0, before)


def running(site, handler):
    return site.status()["handlers"][handler]["running"]


def test_jobs_that_sleep_widen_the_pool_before_any_ends(site):
    site.configure(NAP)
    site.push_many([{"handler": "nap"}] * 70)
    site.work()
    site.wait_counts(running=70)


def test_computing_jobs_wait_for_cpu_in_a_wide_pool_and_others_go_on(site, one_cpu):
    site.configure(NAP + SPIN)
    site.push_many([{"handler": "nap"}] * 6)
    served = Served(site)
    wait_until(lambda: site.pool(served.supervisor)["max_workers"], lambda most: most >= 16)
    ids = site.push_many([{"handler": "spin"}] * 8)
    assert "cores" in site.wait_reason(ids[-1], "cpu")["message"]
    site.overtake()
    assert running(site, "spin") == 2
    served.wait_metrics({'pool_constraint{constraint="cpu"}': 1, "cpu_limit_cores": 1,
                         'waiting_by_reason{queue="default",reason="cpu"}': 6})
    assert served.metrics()["cpu_load_cores"] > 1.25 and "holds back spin" in site.run("status").stdout
    site.write("done")
    site.wait_counts(succeeded=9)


def test_jobs_with_sizes_of_their_own_wait_for_cpu_and_go_on_when_it_is_free(site, one_cpu):
    site.configure('[memory]\nlimit = "600MiB"\n[handlers.spin]\nmemory = "550MiB"\n'
                   'command = "until [ -e done ]; do :; done; sleep 600"', lease="10m")
    ids = site.push_many([{"handler": "spin", "memory": "10MiB"}] * 4)
    site.work()
    site.wait_reason(ids[-1], "cpu")
    site.write("done")
    site.wait_counts(running=4)


def test_a_size_that_the_operator_gave_is_not_cut_down_for_cpu(site, one_cpu):
    site.configure(SPIN)
    site.push_many([{"handler": "spin"}] * 5)
    site.work("--max-workers", 5)
    site.wait_counts(running=5)
    site.write("done")


def test_a_share_is_learned_as_if_the_job_had_the_cpu_to_itself(site, one_cpu):
    burn = "import time\nwhile time.process_time() < 0.25: pass"
    site.configure(f"[pool]\nmin_workers = 4\n[handlers.job]\ncommand = {json.dumps([sys.executable, '-c', burn])}")
    site.push_many([{}] * 4)
    site.drain()
    profile = site.status()["handlers"]["job"]["profile"]
    assert profile["cpu_s"] / profile["duration_s"] < 0.5 < profile["cpu_share"]


def free_connections(site):
    clients = site.redis.client.info("clients")
    return clients["maxclients"] - clients["connected_clients"]


@pytest.mark.parametrize("flags", [(), ("--workers", 60)], ids=["auto", "manual"])
def test_a_pool_leaves_a_tenth_of_the_connections_free(site, flags):
    site.redis = RedisServer(site.folder / "redis", "--maxclients", "30")
    site.configure(NAP)
    ids = site.push_many([{"handler": "nap"}] * 60)
    supervisor = site.work(*flags)
    pool = wait_until(lambda: site.pool(supervisor), lambda pool: pool["constraint"] == "connections")
    assert pool["sizing"] == "connections" and len(pool["workers"]) >= 15
    assert "maxclients" in site.wait_reason(ids[-1], "pool_full")["message"]
    wait_until(lambda: free_connections(site) >= 3)
    assert site.redis.client.info("stats")["rejected_connections"] == 0
    sizing = site.json("sizing", "--config", site.configure("[pool]\nmax_workers = 60", file="wide.toml"))
    assert sizing["max_workers"]["constraint"] == "connections" and sizing["connections"]["max_clients"] == 30


def test_pools_that_start_together_share_the_connections(site):
    site.redis = RedisServer(site.folder / "redis", "--maxclients", "40")
    site.configure(lease="2s")
    site.status()
    pools = [site.start("work", "--workers", 40) for _ in range(3)]

    def sizes():
        return [(len(pool["workers"]), pool["max_workers"]) for pool in site.status()["supervisors"]]

    wait_until(sizes, lambda sizes: len(sizes) == len(pools) and all(has == most >= 3 for has, most in sizes))
    wait_until(lambda: free_connections(site) >= 4)
    assert site.redis.client.info("stats")["rejected_connections"] == 0


def test_a_quiet_pool_keeps_one_process_of_each_warm_handler(site):
    site.configure('[pool]\nidle_grace = "1s"\n' + "".join(f"[handlers.{name}]\n{WARM}\n" for name in "ab"))
    supervisor = site.work("--workers", 3)
    for count, name in enumerate("ab", 1):
        site.push_many([{"handler": name, "payload": {"gate": name}}] * 3)
        site.wait_runs(3 * count)
        site.open_gate(name)
    site.wait_counts(succeeded=6)
    wait_until(lambda: sorted(run.handler for run in site.runs() if is_running(run.pid)) == ["a", "b"])
    assert len(descendants(supervisor.pid)) == 3 + 2
    site.wait_state(site.push(handler="a"), "succeeded")


def test_a_flood_of_stderr_is_logged_in_part_with_its_end(site):
    site.configure('[handlers.job]\ncommand = "seq 3000 >&2; yes | head -c 30000000 >&2; echo the cause >&2; exit 1"\n'
                   'max_attempts = 1')
    id = site.push()
    log = site.drain().stderr
    assert all(f"text={number}\n" in log for number in (1, 1500, 3000))
    assert "left out" in log and 'text="the cause"' in log and log.count("\n") < 1_000_000
    assert site.job(id)["error"].endswith("the cause")


def data_bytes(site):
    def size(path):
        try:
            return path.stat().st_size
        except FileNotFoundError:
            return 0

    return sum(map(size, (site.folder / ".queue/store/appendonlydir").iterdir()))


def private_command(site, *words):
    with redis.Redis(unix_socket_path=str(site.folder / ".queue/store/redis.sock"), decode_responses=True) as client:
        return client.execute_command(*words)


def test_the_private_store_refuses_pushes_at_its_bound_and_still_drains(site):
    site.configure('[retention]\nsucceeded = 0\n[handlers.job]\ncommand = ["wc", "-c"]', private=True)
    site.work("--queue", "other")
    assert private_command(site, "INFO", "memory")["maxmemory"] == site.json("probe")["limit_bytes"] // 3
    private_command(site, "CONFIG", "SET", "maxmemory", "16mb")
    pushes = []
    while not pushes or pushes[-1].status == 0:
        pushes.append(site.run("push", "job", "-", stdin=os.urandom(2 << 20), status=None))
    assert pushes[-1].status == 3 and "a third of the limit" in pushes[-1].stderr
    assert data_bytes(site) > 8 << 20
    site.drain()
    site.wait_counts(waiting=0, dead=0)
    wait_until(lambda: data_bytes(site) < 1 << 20)
    site.push()


def test_a_private_store_past_its_bound_still_takes_the_library(site):
    site.configure('[handlers.job]\ncommand = ["wc", "-c"]', private=True)
    site.run("push", "job", "-", stdin=os.urandom(8 << 20))
    private_command(site, "FUNCTION", "FLUSH")
    private_command(site, "CONFIG", "SET", "maxmemory", "4mb")
    site.work()
    site.wait_counts(succeeded=1)  # A full store keeps no record of it.
    assert private_command(site, "INFO", "memory")["maxmemory"] == 4 << 20
