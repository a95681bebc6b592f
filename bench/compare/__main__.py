"""Measures `queue` beside BullMQ, Sidekiq, Celery, RQ and Laravel. Each figure goes to stderr as it is taken, and a
Markdown table with the targets to stdout. docs/benchmarks.md has the method."""
import argparse
import dataclasses
import signal
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import frameworks, machine, mixed, report, scenarios
from .frameworks import APPLICATIONS, Application, QueueWithApplication
from .ours import Mix, MixedQueue, Queue, QueueWithRecords
from .peer import RQ, BullMQ, Celery, Laravel, Peer, Sidekiq
from .rig import Rig, open_rig
from .scenarios import Figures, Size
from .system import System, Tuning

SYSTEMS: dict[str, type[Queue] | type[Peer]] = {
    "queue": Queue, "queue-records": QueueWithRecords, "bullmq": BullMQ, "sidekiq": Sidekiq, "celery": Celery, "rq": RQ,
    "laravel": Laravel}
COMPARED = ("queue", "bullmq", "sidekiq", "celery", "rq")


class Scenario(NamedTuple):
    measure: Callable[[Any, Size], Figures]
    systems: tuple[str, ...] = COMPARED
    jobs: int = 0  # unless given, as many as the system's plan says
    seconds: float = 0
    mix: Mix | None = None  # with one, `queue` is a MixedQueue
    tuned_as: str = ""  # the scenario whose settings it borrows
    application: Application | None = None  # with one, `queue` runs that, beside its stock worker


OURS = ("queue",)
BESIDE_SIDEKIQ = ("queue", "sidekiq")
ONE_TENANT = Mix(tenant_limit=1024)


def spread_over(**counts: Any) -> Scenario:
    return Scenario(mixed.spread, OURS, 2000, 10, dataclasses.replace(ONE_TENANT, **counts), "handlers")


PLAIN = {
    "drain": Scenario(scenarios.drain, ("queue", "queue-records", *COMPARED[1:])),
    "push": Scenario(scenarios.push),
    "latency": Scenario(scenarios.latency, jobs=500),
    "exec": Scenario(scenarios.exec_true, (*COMPARED, "xargs"), jobs=2000),
    "idle": Scenario(scenarios.idle, seconds=20),
    "crash": Scenario(scenarios.crash, seconds=75),
    "contention": Scenario(scenarios.contention, OURS, jobs=400),
    "backlog": Scenario(scenarios.backlog, OURS),
}
MIXED = {
    "tenants": Scenario(mixed.tenant_load, ("queue", "bullmq"), 5000, 20, Mix(tenants=1000)),
    "turns": Scenario(scenarios.drain, BESIDE_SIDEKIQ, 60_000, 20, Mix(tenants=10_000), "drain"),
    "tenant-push": Scenario(scenarios.push, BESIDE_SIDEKIQ, 50_000, mix=Mix(tenants=1000)),
    "tenant-bytes": Scenario(scenarios.push, OURS, 20_000, mix=Mix(tenants=sys.maxsize)),
    "one-lane": Scenario(scenarios.drain, seconds=20, mix=ONE_TENANT, tuned_as="drain"),
    "handlers": spread_over(handlers=200),
    "unused-handlers": spread_over(unused_handlers=1999),
    "queues": spread_over(queues=500),
    "idle-pools": Scenario(mixed.idle_pools, OURS, 40, mix=Mix()),
    "tenant-latency": Scenario(scenarios.latency, BESIDE_SIDEKIQ, 500, mix=Mix(tenants=1000), tuned_as="latency"),
    "distant": Scenario(mixed.distant, OURS, 75_000, 10, Mix(tenants=1000, rate="5000/1s")),
    "longest-call": Scenario(mixed.longest_call, OURS, 100_000, 15,
                             Mix(tenants=100_000, handlers=2000, queues=2000, jobs_a_queue=50), "handlers"),
}
FRAMEWORKS = {
    name + suffix: Scenario(frameworks.drain, ("queue", application.framework), application.peer.plan.jobs,
                            application=dataclasses.replace(application, tenants=tenants))
    for name, application in APPLICATIONS.items() for suffix, tenants in (("", 0), ("-tenants", 1000))}
SCENARIOS = PLAIN | MIXED | FRAMEWORKS
SUITES = {"plain": PLAIN, "mixed": MIXED, "frameworks": FRAMEWORKS}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument("--system", nargs="+", action="extend", choices=[*SYSTEMS, "xargs"], help="default all")
    parser.add_argument("--scenario", nargs="+", action="extend", choices=[*SUITES, *SCENARIOS], help="default all")
    parser.add_argument("--runs", type=positive, default=1, help="report the median of so many runs")
    parser.add_argument("--jobs", type=positive, help="jobs in a run")
    parser.add_argument("--seconds", type=positive, help="how long a scenario watches the workers, at most")
    parser.add_argument("--workers", type=positive, help="worker processes")
    parser.add_argument("--concurrency", type=positive, help="jobs at once in each")
    parser.add_argument("--throughput", type=positive, help="queue's pool.throughput")
    parser.add_argument("--limit", type=positive, help="queue's group limit; its cost budget admits as many jobs")
    parser.add_argument("--mode", help="Celery: prefork, solo or threads, with an optional +late. RQ: fork or simple. "
                                       "BullMQ: keep or remove, for its records")
    return parser.parse_args()


def system_for(name: str, scenario_name: str, rig: Rig, options: argparse.Namespace) -> System:
    scenario, plan = SCENARIOS[scenario_name], SYSTEMS[name].plan
    application, mix = scenario.application, scenario.mix
    planned = application.tuning if application else plan.tuned.get(scenario.tuned_as or scenario_name, plan.stock)
    chosen = {field.name: value for field in dataclasses.fields(Tuning) if (value := getattr(options, field.name))}
    tuning = dataclasses.replace(planned, **chosen)
    if application:
        return QueueWithApplication(rig, tuning, application) if name == "queue" else application.stock(rig, tuning)
    return MixedQueue(rig, tuning, mix) if mix and name == "queue" else SYSTEMS[name](rig, tuning)


def measure_once(name: str, scenario_name: str, options: argparse.Namespace) -> tuple[str, Figures]:
    """Returns the version and settings too."""
    scenario = SCENARIOS[scenario_name]
    size = Size(options.jobs or scenario.jobs or SYSTEMS[name].plan.jobs, options.seconds or scenario.seconds)
    with open_rig() as rig:
        if name == "xargs":
            return "-P2", scenarios.xargs_true(rig, size)
        system = system_for(name, scenario_name, rig, options)
        figures = scenario.measure(system, size)
        return f"{system.version()}, {system.tuning}", figures


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, which ends the workers and Redis
    print(machine.description(), file=sys.stderr)
    results: report.Results = {}
    for scenario in [name for chosen in options.scenario or SUITES for name in SUITES.get(chosen, [chosen])]:
        names = [name for name in SCENARIOS[scenario].systems if name in (options.system or [name])]
        runs: dict[str, list[Figures]] = {name: [] for name in names}
        for name in names * options.runs:  # in turns, so that a slow spell of the machine falls on all alike
            settings, figures = measure_once(name, scenario, options)
            shown = "  ".join(f"{figure}={report.number(value)}" for figure, value in figures.items())
            print(f"{scenario:24}{f'{name} {settings}':30} {shown}", file=sys.stderr, flush=True)
            runs[name].append(figures)
        for name, taken in runs.items():
            results[name, scenario] = {figure: statistics.median(run[figure] for run in taken) for figure in taken[0]}
    print(report.table(results))


if __name__ == "__main__":
    main()
