"""One chaos run, from an empty folder to its evidence."""
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from redis import Redis

from harness import RedisServer, Site, descendants, is_running, wait_until

from .evidence import Evidence, Rollback, read_runs
from .faults import Host, name_of
from .firings import read_firings
from .forgetting import made_at
from .framework import left_with_sidekiq, read_messages
from .producer import Producer, read_fields, read_records
from .run_time_limits import final_limits
from .stalls import noting_stalls
from .store import Store, start_redis
from .workload import LEASE, Size, config

HOSTS = 3
STORE_SHARE = 0.12  # of the faults
HOST_REST = 1.2  # seconds between faults, on average
STORE_REST = 4.0
STALL = 20.0  # seconds without progress, once the faults are over
HELD_OUTCOME = 30.0  # seconds for which a series of faults may keep a job's end from the store


def in_use(site: Site) -> list[str]:
    # Runs go first, as one that ends may leave jobs.
    found = [f"workflow run {run['id']}" for run in site.json("workflow", "list", "--limit", 10**9)
             if not run["ended_at_ms"]]
    found += left_with_sidekiq(site)
    status = site.status()
    found += [f"{status['jobs'][state]} {state} jobs" for state in ("waiting", "delayed", "running")
              if status["jobs"][state]]
    found += [f"{name} has {account[what]} {what}" for kind in ("queues", "groups")
              for name, account in status[kind].items() for what in ("running", "cost_units") if account[what]]
    # A job that has just failed may have left a retry.
    return found + left_with_sidekiq(site) + ["tickets of running jobs"] * site.redis.call("EXISTS", "{queue}:running")


def let_settle(site: Site) -> list[str]:
    """Returns what is still in use when the fleet gets no further."""
    seen, progressed = None, time.monotonic()
    while left := in_use(site):
        if (counts := site.status()["jobs"]) != seen:
            seen, progressed = counts, time.monotonic()
        elif time.monotonic() - progressed > STALL:
            break
        time.sleep(0.2)
    return left


def read_snapshot(site: Site, rollback: Rollback, evidence: Evidence) -> None:
    folder = rollback.snapshot.parent
    server = RedisServer(folder / "server", "--dir", str(folder))
    site.run("status", "--redis", f"{server.url}/{rollback.database}")  # the snapshot may lack the functions
    redis = Redis(port=server.port, db=rollback.database, decode_responses=True)
    ids = {run.id for run in evidence.runs
           if run.last_alive > rollback.began - HELD_OUTCOME and run.started < rollback.ended + HELD_OUTCOME}
    ids |= {id for id in evidence.accepted.values() if rollback.began <= made_at(id) <= rollback.ended}
    # That command has also cancelled the jobs that have expired since the snapshot.
    rollback.kept.update((id, "waiting" if "expired" in record.error else record.state)
                         for id, record in read_records(redis, ids).items())
    runs = read_fields(redis, "queue_run", evidence.workflow_ids())
    rollback.kept.update((id, run["status"]) for id, run in runs.items())
    server.kill()


def run_trial(site: Site, seed: int, size: Size, log: Callable[[str], None]) -> Evidence:
    evidence = Evidence()
    with noting_stalls(evidence):
        gather(evidence, site, seed, size, log)
    return evidence


def gather(evidence: Evidence, site: Site, seed: int, size: Size, log: Callable[[str], None]) -> None:
    site.redis = start_redis(site.folder / "redis")
    site.configure(config(0), lease=LEASE)
    hosts = [Host(f"host {number + 1}", seed, evidence, site, is_remote=number == 0) for number in range(HOSTS)]
    wait_until(lambda: len(site.status()["supervisors"]) == HOSTS)

    producer = Producer(seed, evidence, site, size)
    store = Store(seed, evidence, site, [producer.network, *(host.network for host in hosts)])
    of_store = round(size.faults * STORE_SHARE)
    with ThreadPoolExecutor(HOSTS + 1) as threads:
        sufferers = [threads.submit(store.suffer, of_store, STORE_REST, log)]
        sufferers += [threads.submit(host.suffer, len(range(number, size.faults - of_store, HOSTS)), HOST_REST, log)
                      for number, host in enumerate(hosts)]
        try:
            producer.feed(lambda: all(each.done() for each in sufferers))
        finally:
            for victim in store, *hosts:
                victim.spared.set()
        for each in sufferers:
            each.result()

    # The faults of a short run can miss every running job, so it ends with a deploy that cannot.
    wait_until(lambda: len(site.status()["supervisors"]) == HOSTS)
    lasting = producer.push_lasting_job()
    wait_until(lambda: any(run.id == lasting for run in read_runs(site.folder / "journal")))
    site.write("calm")
    for host in hosts:
        host.stop()
        host.configure(0, schedules="")  # or the fleet would never settle
        host.start()
        wait_until(lambda: len(site.status()["supervisors"]) == HOSTS)

    evidence.left_over = let_settle(site)
    for host in hosts:
        host.stop()
        host.network.close()
    producer.network.close()
    evidence.left_over += [f"process {pid}, {name_of(pid)}" for pid in descendants(os.getpid())
                           if is_running(pid) and not name_of(pid).startswith("redis")]
    evidence.mishaps += [line for started in site.started for line in started.log().splitlines()
                         if "a worker's call failed" in line or "worker died" in line and "SIGKILL" not in line]
    evidence.runs = read_runs(site.folder / "journal")
    evidence.final_limits = final_limits(site)
    evidence.counts = site.status()["jobs"]
    read_firings(site, evidence)
    read_messages(site, evidence)
    ran = (run.id for run in evidence.runs if run.serial is not None)
    expired = (job["id"] for job in site.json("jobs", "--state", "cancelled", "--limit", size.jobs))
    evidence.records = read_records(site.redis.client, {*evidence.accepted.values(), *ran, *expired})
    evidence.workflow_ends = read_fields(site.redis.client, "queue_run", evidence.workflow_ids())
    for rollback in evidence.rollbacks:
        read_snapshot(site, rollback, evidence)
