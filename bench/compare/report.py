"""The figures beside their targets, as a Markdown table."""
import math
import operator
from dataclasses import dataclass

from .scenarios import Figures

Results = dict[tuple[str, str], Figures]  # by system and scenario

COLUMNS = {"queue": "queue", "bullmq": "BullMQ", "sidekiq": "Sidekiq", "celery": "Celery", "rq": "RQ",
           "laravel": "Laravel", "xargs": "xargs"}
RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}
BEST = "the best"


@dataclass(frozen=True)
class Row:
    """Its target is `relation` to `amount`, or to `amount` times the figure of `rival`."""
    title: str
    scenario: str
    figure: str
    relation: str = ""
    amount: float = 1
    rival: str = ""
    ours: str = "queue"


ROWS = [
    Row("no-op jobs a second", "drain", "jobs_per_s", "≥", 6, BEST),
    Row("the same, with default retention", "drain", "jobs_per_s", ours="queue-records"),
    Row("Redis CPU a job, µs", "drain", "redis_cpu_us", "≤", 0.5, "sidekiq"),
    Row("the same, with default retention", "drain", "redis_cpu_us", ours="queue-records"),
    Row("push to start, p50, ms", "latency", "p50_ms", "<", rival=BEST),
    Row("push to start, p99, ms", "latency", "p99_ms", "<", rival=BEST),
    Row("bulk push, jobs a second", "push", "jobs_per_s", "≥", 3, BEST),
    Row("Redis bytes a waiting job", "push", "redis_bytes", "<", rival=BEST),
    Row("`/bin/true` jobs a second", "exec", "jobs_per_s", ">", rival=BEST),
    Row("idle memory, MiB PSS", "idle", "pss_mib", "≤", 12),
    Row("the same, with the handler's runtime", "idle", "pss_with_handlers_mib"),
    Row("idle CPU, % of a core", "idle", "cpu_percent", "<", 1),
    Row("jobs lost in a crash, of 10", "crash", "jobs_lost", "≤", 0),
    Row("seconds until they run again", "crash", "seconds_to_rerun"),
    Row("a contended limit, % full", "contention", "full_percent", "≥", 95),
    Row("speed at ten times the backlog, %", "backlog", "long_percent", "≥", 80),
    Row("a worker's memory after it, %", "backlog", "worker_late_percent", "≤", 110),
    Row("1,000 tenants, jobs of 20 ms: Redis CPU a job, µs", "tenants", "with_push_cpu_us", "≤", 0.75, "bullmq"),
    Row("10,000 tenants: no-op jobs a second", "turns", "jobs_per_s", "≥", rival="sidekiq"),
    Row("1,000 tenants: bulk push, jobs a second", "tenant-push", "jobs_per_s", "≥", rival="sidekiq"),
    Row("Redis bytes for a tenant's only job", "tenant-bytes", "redis_bytes", "≤", 600),
    Row("one tenant: no-op jobs a second", "one-lane", "jobs_per_s", "≥", 6, BEST),
    Row("200 handlers with jobs: Redis CPU a job, × that with one", "handlers", "times", "≤", 2),
    Row("2,000 handlers defined: the same", "unused-handlers", "times", "≤", 2),
    Row("500 queues: the same", "queues", "times", "≤", 2),
    Row("20 idle pools: function calls for a push", "idle-pools", "calls", "≤", 6),
    Row("a tenant's push to start, p50, ms", "tenant-latency", "p50_ms", "≤", 1.2, "sidekiq"),
    Row("a rate of 5,000 with Redis 20 ms away, jobs a second", "distant", "jobs_per_s", "≥", 4000),
    Row("the most jobs that its handler began in one second", "distant", "fullest_second", "≤", 5000),
    Row("2,000 handlers and queues, 100,000 tenants: longest call, ms", "longest-call", "longest_ms", "≤", 20),
    Row("Sidekiq, 10 threads: no-op jobs a second", "sidekiq", "jobs_per_s", "≥", 0.7, "sidekiq"),
    Row("the same, with 1,000 tenants", "sidekiq-tenants", "jobs_per_s", "≥", 0.7, "sidekiq"),
    Row("Celery, solo: no-op jobs a second", "celery", "jobs_per_s", "≥", 0.7, "celery"),
    Row("the same, with 1,000 tenants", "celery-tenants", "jobs_per_s", "≥", 0.7, "celery"),
    Row("Celery, prefork of 4: no-op jobs a second", "celery-prefork", "jobs_per_s", "≥", 0.7, "celery"),
    Row("the same, with 1,000 tenants", "celery-prefork-tenants", "jobs_per_s", "≥", 0.7, "celery"),
    Row("Laravel: no-op jobs a second", "laravel", "jobs_per_s", "≥", 0.7, "laravel"),
    Row("the same, with 1,000 tenants", "laravel-tenants", "jobs_per_s", "≥", 0.7, "laravel"),
]


def number(value: float) -> str:
    if math.isinf(value):
        return "not seen"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _target(row: Row) -> str:
    if not row.rival:
        return f"{row.relation} {row.amount:,g}" if row.relation else ""
    times = "" if row.amount == 1 else f"{row.amount:g} × "
    return f"{row.relation} {times}{COLUMNS.get(row.rival, row.rival)}"


def _met_or_missed(row: Row, figures: dict[str, float]) -> str:
    rivals = {name: value for name, value in figures.items() if name != "queue" and row.rival in (name, BEST)}
    if not row.relation or "queue" not in figures or (row.rival and not rivals):
        return ""
    measured, ratio = figures["queue"], ""
    if rivals:
        rival = (max if row.relation in "≥>" else min)(rivals, key=rivals.__getitem__)
        measured /= rivals[rival]
        ratio = f": {measured:.2f} × {COLUMNS[rival]}"
    return ("met" if RELATIONS[row.relation](measured, row.amount) else "**missed**") + ratio


def table(results: Results) -> str:
    measured = {system for system, _ in results}
    columns = [name for name in COLUMNS if name in measured or name == "queue"]
    lines = [["", *(COLUMNS[name] for name in columns), "target", ""]]
    for row in ROWS:
        systems = {name: name for name in columns} if row.ours == "queue" else {"queue": row.ours}
        figures = {column: results[system, row.scenario][row.figure]
                   for column, system in systems.items() if (system, row.scenario) in results}
        if figures:
            cells = (number(figures[name]) if name in figures else "" for name in columns)
            lines.append([row.title, *cells, _target(row), _met_or_missed(row, figures)])
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
