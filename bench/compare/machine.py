"""What /proc says of processes and of the machine."""
import contextlib
import os
import time
from pathlib import Path

TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def cpu_seconds_of_trees(roots: list[int]) -> dict[int, float]:
    """For `roots` and their descendants, reaped children included."""
    stats: dict[int, list[str]] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    pids = [pid for pid in roots if pid in stats]
    for parent in pids:
        pids.extend(pid for pid, fields in stats.items() if int(fields[1]) == parent)
    return {pid: sum(map(int, stats[pid][11:15])) / TICKS_A_SECOND for pid in pids}


def cpu_seconds_of_others() -> float:
    """What the whole machine spent busy, less this process's own."""
    user, nice, system, _idle, _iowait, *interrupts_and_steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(interrupts_and_steal)) / TICKS_A_SECOND - time.process_time()


def memory_mib(pids: list[int], field: str) -> float:
    """The sum of a field of smaps_rollup, such as Pss."""
    lines = (line.split() for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(line[1]) for line in lines if line[0] == f"{field}:") / 1024


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def description() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), os.uname()[4])
    return f"{len(os.sched_getaffinity(0))} cores of {model}"
