"""The measurements of mixed loads: many tenants, handlers, queues or pools, and a distant Redis."""
import bisect
import dataclasses
import statistics
import time

from redis import Redis

from .ours import MixedQueue
from .relay import open_relay
from .rig import PATIENCE_S, Rig, open_rig, wait_until
from .scenarios import Figures, Size, work_off
from .system import System

IDLE_POOLS = 20
PUSH_INTERVAL_S = 0.25
ROUND_TRIP_S = 0.04  # 20 ms each way


def tenant_load(system: System, size: Size) -> Figures:
    rig = system.rig
    system.push("call", 1)  # loads scripts and makes the queue's fixed keys
    cpu = rig.redis_cpu_seconds()
    system.push("call", size.jobs)
    push_us = (rig.redis_cpu_seconds() - cpu) / size.jobs * 1e6
    worked = work_off(system, size)
    return worked | {"push_cpu_us": push_us, "with_push_cpu_us": push_us + worked["redis_cpu_us"]}


def _exec_cpu_us(system: MixedQueue, size: Size) -> float:
    system.push("mark", 2 * size.jobs)  # so that every handler and queue has jobs to the end
    cpu_us = work_off(system, size)["redis_cpu_us"]
    system.rig.kill_workers()
    return cpu_us


def spread(system: MixedQueue, size: Size) -> Figures:
    """Redis's CPU time for a job of the system's mix, against that with one handler and one queue."""
    many = _exec_cpu_us(system, size)
    with open_rig() as rig:
        plain = dataclasses.replace(system.mix, handlers=1, unused_handlers=0, queues=1)
        one = _exec_cpu_us(MixedQueue(rig, system.tuning, plain), size)
    return {"redis_cpu_us": many, "with_one_us": one, "times": many / one}


def _function_calls(rig: Rig) -> int:
    return sum(stats["calls"] for name, stats in rig.redis.info("commandstats").items() if "fcall" in name)


def idle_pools(system: MixedQueue, size: Size) -> Figures:
    """The calls that the pools make anyway, such as heartbeats, are counted over an equal span and taken off."""
    rig = system.rig
    for _ in range(IDLE_POOLS):
        system.start()
    if not wait_until(lambda: system.ready_pools() == IDLE_POOLS, PATIENCE_S):
        raise RuntimeError(f"only {system.ready_pools()} of {IDLE_POOLS} pools started")
    time.sleep(2)
    at_start, start = _function_calls(rig), time.monotonic()
    for pushed in range(1, size.jobs + 1):
        rig.redis.execute_command("FCALL", "queue_push", 1, "{queue}", "mark0", "", "group", "tenant:0")
        rig.wait_for_jobs(pushed)
        time.sleep(PUSH_INTERVAL_S)
    after_pushes = _function_calls(rig)
    time.sleep(time.monotonic() - start)
    unprompted = _function_calls(rig) - after_pushes
    return {"calls": (after_pushes - at_start - unprompted) / size.jobs, "unprompted_calls": unprompted / size.jobs}


def _round_trip_ms(port: int) -> float:
    times = []
    with Redis("127.0.0.1", port) as client:
        for _ in range(9):
            start = time.monotonic()
            client.ping()
            times.append(time.monotonic() - start)
    return statistics.median(times) * 1e3


def distant(system: MixedQueue, size: Size) -> Figures:
    """The first second is left out: a rate's window is empty then, and admits a burst."""
    rig = system.rig
    system.push("noop", size.jobs)
    with open_relay(rig.port, ROUND_TRIP_S) as port:
        round_trip_ms = _round_trip_ms(port)
        system.start("--redis", f"redis://127.0.0.1:{port}")
        rig.wait_for_jobs(1)
        time.sleep(1)
        before, start = rig.marks.count(), time.monotonic()
        if wait_until(lambda: rig.has_run(size.jobs), size.seconds):
            raise RuntimeError(f"the {size.jobs} jobs ran out before the time did; use more --jobs")
        rate = (rig.marks.count() - before) / (time.monotonic() - start)
        rig.kill_workers()
    starts = sorted(mark.ran for mark in rig.marks.read())
    fullest = max(bisect.bisect_left(starts, start + 1) - place for place, start in enumerate(starts))
    return {"jobs_per_s": rate, "fullest_second": fullest, "round_trip_ms": round_trip_ms}


def _take_longest_call_ms(rig: Rig) -> float:
    """Since the last time that it was taken."""
    entries = rig.redis.slowlog_get(-1)
    rig.redis.slowlog_reset()
    calls = (entry["duration"] for entry in entries if entry["command"].upper().startswith(b"FCALL"))
    return float(max(calls, default=0)) / 1000


def longest_call(system: MixedQueue, size: Size) -> Figures:
    rig = system.rig
    rig.redis.config_set("slowlog-log-slower-than", 500)
    rig.redis.config_set("slowlog-max-len", 1_000_000)
    system.push("mark", size.jobs)
    longest = {"push_ms": _take_longest_call_ms(rig)}
    system.start()
    rig.wait_for_jobs(1)
    wait_until(lambda: rig.has_run(size.jobs // 4), size.seconds / 2)
    system.reload(dataclasses.replace(system.mix, tenant_limit=system.mix.tenant_limit + 1))
    wait_until(lambda: rig.has_run(size.jobs // 2), size.seconds / 2)
    rig.kill_workers()
    longest["work_ms"] = _take_longest_call_ms(rig)
    system.operate()
    longest["commands_ms"] = _take_longest_call_ms(rig)
    return longest | {"longest_ms": max(longest.values()), "jobs_run": rig.marks.count()}
