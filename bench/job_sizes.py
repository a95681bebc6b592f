"""Replays mixes of job sizes under 1 GiB: through a pool with default settings, and through fixed pools that are sized
for the largest job and for the average one. The fixed pools watch no memory, so their peak shows what a container of
that size would have met. Each run starts with an empty private store, and so with no profile."""
import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
LIMIT_MIB = 1024
OVERHEAD_MIB = 8  # of a worker and its handler's interpreter
JOBS = 160
POOLS = ["default", "largest", "average"]
UNIT_S = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60}
JOB_S = 0.6
HANDLER = """
import sys, time
mib, before, after = map(float, sys.stdin.read().strip("[]").split(","))
time.sleep(before)
held = b"x" * (int(mib) << 20)
time.sleep(after)
"""


@dataclass
class Mix:
    size_mib: Callable[[random.Random, int], int]  # of the job with this number
    grows_after_s: float = 0


MIXES = {
    "alike": Mix(lambda dice, number: 80),
    "even": Mix(lambda dice, number: dice.randint(10, 200)),
    "long-tail": Mix(lambda dice, number: min(600, round(dice.lognormvariate(3.5, 1)))),
    "rare-large": Mix(lambda dice, number: 500 if dice.random() < 0.05 else 10),
    "rare-late": Mix(lambda dice, number: 500 if dice.random() < 0.05 else 10, grows_after_s=JOB_S / 2),
    "small-then-large": Mix(lambda dice, number: 10 if number < JOBS * 2 // 3 else 200),
}


@dataclass
class Result:
    seconds: float
    mean_full: float
    peak_full: float
    starts_shed: float
    work_shed: float


def held_mib(pid: int) -> float:
    """The anonymous memory of the process and its descendants, without the private store."""
    folder = Path(f"/proc/{pid}")
    try:
        if (folder / "comm").read_text().startswith("redis"):
            return 0
        _, resident, of_files = map(int, (folder / "statm").read_text().split()[:3])
        children = (folder / f"task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return (resident - of_files) * os.sysconf("SC_PAGESIZE") / MIB + sum(held_mib(int(child)) for child in children)


def seconds_in(duration: str) -> float:
    """From the log's `took`."""
    return sum(float(count) * UNIT_S[unit] for count, unit in re.findall(r"([\d.]+)([a-z]+)", duration))


def replay(program: Path, mix: Mix, sizes: list[int], fixed_workers: int | None) -> Result:
    memory = "aware = false" if fixed_workers else f'limit = "{LIMIT_MIB}MiB"'
    flags = ["--workers", str(fixed_workers)] if fixed_workers else []
    payloads = [[mib, mix.grows_after_s, JOB_S - mix.grows_after_s] for mib in sizes]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = json.dumps([sys.executable, "-I", "-S", "-c", HANDLER])
        (folder / "queue.toml").write_text(f"[memory]\n{memory}\n[handlers.job]\ncommand = {command}\n")
        lines = "".join(json.dumps({"handler": "job", "payload": payload}) + "\n" for payload in payloads)
        queue = [str(program), "--config", "queue.toml"]
        subprocess.run([*queue, "push", "--jsonl", "-"], cwd=folder, input=lines, text=True, check=True,
                       stdout=subprocess.DEVNULL)
        began, readings = time.monotonic(), []
        with (folder / "pool.log").open("w") as log, subprocess.Popen(
                [*queue, "work", "--once", "--log-format", "json", *flags], cwd=folder, stderr=log) as pool:
            while pool.poll() is None:
                readings.append(held_mib(pool.pid) / LIMIT_MIB)
                time.sleep(0.02)
        seconds = time.monotonic() - began
        events = [json.loads(line) for line in (folder / "pool.log").read_text().splitlines()]
    done, shed = ([seconds_in(event["took"]) for event in events if event["message"] == name]
                  for name in ("job succeeded", "job interrupted"))
    if len(done) != len(sizes):
        sys.exit(f"Only {len(done)} of {len(sizes)} jobs succeeded. The log ends: {events[-3:]}")
    return Result(seconds, statistics.mean(readings), max(readings), len(shed) / len(done + shed),
                  sum(shed) / sum(done + shed))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-sizes", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--mix", nargs="+", choices=MIXES, default=list(MIXES))
    parser.add_argument("--pool", nargs="+", choices=POOLS, default=POOLS)
    arguments = parser.parse_args()
    print("| mix | pool | time | memory full: mean | peak | shed: of starts | of work |\n|---|---|---|---|---|---|---|")
    for name in arguments.mix:
        dice = random.Random(1)
        sizes = [MIXES[name].size_mib(dice, number) for number in range(JOBS)]
        for pool in arguments.pool:
            sized_for = {"largest": max(sizes), "average": statistics.mean(sizes)}.get(pool)
            workers = int(LIMIT_MIB // (sized_for + OVERHEAD_MIB)) if sized_for else None
            result = replay(arguments.program.resolve(), MIXES[name], sizes, workers)
            print(f"| {name} | {f'{workers} for the {pool}' if workers else pool} | {result.seconds:.1f} s "
                  f"| {result.mean_full:.0%} | {result.peak_full:.0%} "
                  f"| {result.starts_shed:.1%} | {result.work_shed:.1%} |", flush=True)


if __name__ == "__main__":
    main()
