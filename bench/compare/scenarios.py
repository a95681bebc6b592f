"""The measurements. Each takes a system on a fresh rig, and returns its figures."""
import itertools
import math
import statistics
import time
from dataclasses import dataclass

from . import machine
from .ours import Queue
from .rig import Rig, wait_until
from .system import System

Figures = dict[str, float]

DRAIN_STRIDE = 50
CRASH_JOBS = 10
BACKLOG_FACTOR = 10


@dataclass(frozen=True)
class Size:
    jobs: int
    seconds: float


def _counters(rig: Rig) -> Figures:
    return {"jobs": rig.marks.count() * rig.marks.stride, "redis": rig.redis_cpu_seconds(), "time": time.monotonic(),
            "all": machine.cpu_seconds_of_others(), "workers": sum(rig.processes().values())}


def work_off(system: System, size: Size) -> Figures:
    """Starts the workers on what was pushed. With `size.seconds`, the figures are of the jobs that ran in that time."""
    system.start()
    return watch(system.rig, size)


def watch(rig: Rig, size: Size) -> Figures:
    jobs = size.jobs
    rig.wait_for_jobs(1)
    before = _counters(rig)
    if size.seconds:
        wait_until(lambda: rig.has_run(jobs), size.seconds)
    else:
        rig.wait_for_jobs(jobs)
    used = {name: value - before[name] for name, value in _counters(rig).items()}
    if before["jobs"] > jobs / 2:
        raise RuntimeError(f"most of the {jobs} jobs had run before the first reading; use more --jobs")
    if not used["jobs"]:
        raise RuntimeError(f"too few jobs ran in {size.seconds:g} s; use more --seconds")
    return {"jobs_per_s": rig.marks.jobs_a_second(jobs),
            "redis_cpu_us": used["redis"] / used["jobs"] * 1e6,
            "worker_cpu_us": used["workers"] / used["jobs"] * 1e6,
            "unrelated_busy_cores": max(0, used["all"] - used["redis"] - used["workers"]) / used["time"]}


def _warm_up(system: System) -> None:
    system.start()
    system.push("paced", 100)
    system.rig.wait_for_jobs(100)
    time.sleep(2)
    system.rig.marks.clear()


def drain(system: System, size: Size) -> Figures:
    system.rig.marks.stride = DRAIN_STRIDE
    system.push("noop", size.jobs)
    return work_off(system, size)


def push(system: System, size: Size) -> Figures:
    rig = system.rig
    system.push("noop", 1)  # loads scripts and makes the queue's fixed keys
    memory, cpu = rig.redis_bytes(), rig.redis_cpu_seconds()
    seconds = system.push("noop", size.jobs)
    return {"jobs_per_s": size.jobs / seconds, "redis_cpu_us": (rig.redis_cpu_seconds() - cpu) / size.jobs * 1e6,
            "redis_bytes": (rig.redis_bytes() - memory) / size.jobs}


def latency(system: System, size: Size) -> Figures:
    _warm_up(system)
    system.push("paced", size.jobs)
    system.rig.wait_for_jobs(size.jobs)
    percentiles = statistics.quantiles([(mark.ran - mark.sent) * 1e3 for mark in system.rig.marks.read()], n=100)
    return {"p50_ms": percentiles[49], "p99_ms": percentiles[98]}


def idle(system: System, size: Size) -> Figures:
    rig = system.rig
    _warm_up(system)
    own = system.own_processes()
    cpu, commands = rig.processes(), rig.redis_commands()
    time.sleep(size.seconds)
    cpu_after = rig.processes()
    return {"pss_mib": machine.memory_mib(own, "Pss"),
            "pss_with_handlers_mib": machine.memory_mib(list(cpu_after), "Pss"),
            "cpu_percent": sum(cpu_after[pid] - cpu[pid] for pid in own) / size.seconds * 100,
            "redis_commands_per_s": (rig.redis_commands() - commands - 1) / size.seconds}


def exec_true(system: System, size: Size) -> Figures:
    system.rig.give_up_root()
    system.push("spawn", size.jobs)
    if not isinstance(system, Queue):
        return work_off(system, size)
    # /bin/true is itself the handler and leaves no mark, so the whole command is timed.
    seconds = system.work_once()
    if (counts := system.counts())["succeeded"] != size.jobs:
        raise RuntimeError(f"not all {size.jobs} jobs succeeded: {counts}")
    return {"jobs_per_s": size.jobs / seconds}


def xargs_true(rig: Rig, size: Size) -> Figures:
    rig.give_up_root()
    return {"jobs_per_s": size.jobs / rig.run(["xargs", "-P2", "-n1", "/bin/true"], "x\n" * size.jobs)[1]}


def crash(system: System, size: Size) -> Figures:
    """A job is lost if it has neither run again in the time allowed nor is still in Redis."""
    rig = system.rig
    system.push("hold", CRASH_JOBS)
    system.start()
    rig.wait_for_jobs(CRASH_JOBS)
    time.sleep(1)
    rig.kill_workers()
    killed = time.monotonic()
    rig.marks.clear()
    system.start()
    recovered = wait_until(lambda: rig.has_run(CRASH_JOBS), size.seconds)
    marks = rig.marks.read()
    rerun = len({mark.job for mark in marks})
    return {"jobs_rerun": rerun, "jobs_lost": CRASH_JOBS - max(rerun, system.jobs_held()),
            "seconds_to_rerun": max(mark.ran for mark in marks) - killed if recovered else math.inf}


def contention(system: Queue, size: Size) -> Figures:
    """Each mark spans a job of 50 ms. The time after the last start is left out, since nothing waits then."""
    system.push("timed", size.jobs)
    system.start()
    system.start()
    system.rig.wait_for_jobs(size.jobs)
    marks = system.rig.marks.read()
    first, last = min(mark.sent for mark in marks), max(mark.sent for mark in marks)
    busy = sum(min(mark.ran, last) - mark.sent for mark in marks)
    changes = sorted(change for mark in marks for change in ((mark.sent, 1), (mark.ran, -1)))
    if (peak := max(itertools.accumulate(step for _, step in changes))) > system.tuning.limit:
        raise RuntimeError(f"{peak} jobs ran at once under a limit of {system.tuning.limit}")
    return {"full_percent": busy / (system.tuning.limit * (last - first)) * 100}


def backlog(system: Queue, size: Size) -> Figures:
    """The same number of jobs is timed twice: with no more behind them, and at the head of ten times as many."""
    rig = system.rig
    short = drain(system, size)["jobs_per_s"]
    rig.kill_workers()
    rig.redis.flushall()
    rig.marks.clear()
    system.push("noop", size.jobs * BACKLOG_FACTOR)
    system.start()
    rig.wait_for_jobs(size.jobs)
    workers = system.worker_processes()
    early = machine.memory_mib(workers, "Rss")
    rig.wait_for_jobs(size.jobs * BACKLOG_FACTOR)
    late, long = machine.memory_mib(workers, "Rss"), rig.marks.jobs_a_second(size.jobs)
    return {"short_jobs_per_s": short, "long_jobs_per_s": long, "long_percent": long / short * 100,
            "worker_early_mib": early / len(workers), "worker_late_mib": late / len(workers),
            "worker_late_percent": late / early * 100}
