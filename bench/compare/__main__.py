"""Measures `queue` beside BullMQ, Sidekiq, Celery and RQ. Each figure goes to stderr as it is taken, and a Markdown
table with the targets to stdout. docs/benchmarks.md has the method."""
import argparse
import dataclasses
import signal
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import machine, report, scenarios
from .ours import Queue, QueueWithRecords
from .peer import RQ, BullMQ, Celery, Peer, Sidekiq
from .rig import open_rig
from .scenarios import Figures, Size
from .system import Tuning

SYSTEMS: dict[str, type[Queue] | type[Peer]] = {
    "queue": Queue, "queue-records": QueueWithRecords, "bullmq": BullMQ, "sidekiq": Sidekiq, "celery": Celery, "rq": RQ}
COMPARED = ("queue", "bullmq", "sidekiq", "celery", "rq")


class Scenario(NamedTuple):
    measure: Callable[[Any, Size], Figures]
    systems: tuple[str, ...] = COMPARED
    jobs: int = 0  # unless given, as many as the system's plan says
    seconds: float = 0


SCENARIOS = {
    "drain": Scenario(scenarios.drain, tuple(SYSTEMS)),
    "push": Scenario(scenarios.push),
    "latency": Scenario(scenarios.latency, jobs=500),
    "exec": Scenario(scenarios.exec_true, (*COMPARED, "xargs"), jobs=2000),
    "idle": Scenario(scenarios.idle, seconds=20),
    "crash": Scenario(scenarios.crash, seconds=75),
    "contention": Scenario(scenarios.contention, ("queue",), jobs=400),
    "backlog": Scenario(scenarios.backlog, ("queue",)),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument("--system", nargs="+", action="extend", choices=[*SYSTEMS, "xargs"], help="default all")
    parser.add_argument("--scenario", nargs="+", action="extend", choices=SCENARIOS, help="default all")
    parser.add_argument("--runs", type=positive, default=1, help="report the median of so many runs")
    parser.add_argument("--jobs", type=positive, help="jobs in a run")
    parser.add_argument("--seconds", type=positive, help="how long `idle` watches and `crash` waits")
    parser.add_argument("--workers", type=positive, help="worker processes")
    parser.add_argument("--concurrency", type=positive, help="jobs at once in each")
    parser.add_argument("--throughput", type=positive, help="queue's pool.throughput")
    parser.add_argument("--limit", type=positive, help="queue's group limit; its cost budget admits as many jobs")
    parser.add_argument("--mode", help="Celery: prefork, solo or threads, with an optional +late. RQ: fork or simple")
    return parser.parse_args()


def measure_once(name: str, scenario_name: str, options: argparse.Namespace) -> tuple[str, Figures]:
    """Returns the version and settings too."""
    scenario = SCENARIOS[scenario_name]
    size = Size(options.jobs or scenario.jobs or SYSTEMS[name].plan.jobs, options.seconds or scenario.seconds)
    with open_rig() as rig:
        if name == "xargs":
            return "-P2", scenarios.xargs_true(rig, size)
        plan = SYSTEMS[name].plan
        chosen = {field.name: value for field in dataclasses.fields(Tuning) if (value := getattr(options, field.name))}
        system = SYSTEMS[name](rig, dataclasses.replace(plan.tuned.get(scenario_name, plan.stock), **chosen))
        figures = scenario.measure(system, size)
        return f"{system.version()}, {system.tuning}", figures


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, which ends the workers and Redis
    print(machine.description(), file=sys.stderr)
    results: report.Results = {}
    for scenario in options.scenario or SCENARIOS:
        names = [name for name in SCENARIOS[scenario].systems if name in (options.system or [name])]
        runs: dict[str, list[Figures]] = {name: [] for name in names}
        for name in names * options.runs:  # in turns, so that a slow spell of the machine falls on all alike
            settings, figures = measure_once(name, scenario, options)
            shown = "  ".join(f"{figure}={report.number(value)}" for figure, value in figures.items())
            print(f"{scenario:11}{f'{name} {settings}':30} {shown}", file=sys.stderr, flush=True)
            runs[name].append(figures)
        for name, taken in runs.items():
            results[name, scenario] = {figure: statistics.median(run[figure] for run in taken) for figure in taken[0]}
    print(report.table(results))


if __name__ == "__main__":
    main()
