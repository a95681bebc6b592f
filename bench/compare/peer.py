"""The other job queues, each behind a driver in bench/drivers.

A driver takes `version`, `work`, or `enqueue KIND COUNT`, which prints the seconds that it took. Its environment has
BENCH_PORT, BENCH_MARKS, BENCH_STRIDE, BENCH_MODULES (holds node_modules), BENCH_CONCURRENCY and BENCH_MODE. For a
framework that `queue` can run, BENCH_TENANTS may say how many tenants the jobs name in turn, and BENCH_LOGS=1 keeps its
default log.
"""
from .rig import Rig
from .system import Plan, System, Tuning


class Peer(System):
    interpreter: str
    driver: str
    count_held: str  # a Redis command
    plan: Plan

    def __init__(self, rig: Rig, tuning: Tuning, tenants: int = 0, logs: bool = False) -> None:
        super().__init__(rig, tuning)
        self.tenants = tenants
        self.logs = logs

    def settings(self) -> dict[str, object]:
        return {"CONCURRENCY": self.tuning.concurrency, "MODE": self.tuning.mode, "TENANTS": self.tenants,
                "LOGS": int(self.logs)}

    def worker_command(self) -> list[str]:
        return self._command("work")

    def _command(self, *arguments: str) -> list[str]:
        return [self.interpreter, self.rig.driver(self.driver), *arguments]

    def _ask(self, *arguments: str) -> str:
        return self.rig.run(self._command(*arguments), "", **self.settings())[0].strip()

    def version(self) -> str:
        return self._ask("version")

    def push(self, kind: str, count: int) -> float:
        return float(self._ask("enqueue", kind, str(count)))

    def start(self) -> None:
        for _ in range(self.tuning.workers):
            self.rig.start_worker(self.worker_command(), **self.settings())

    def jobs_held(self) -> int:
        return int(self.rig.redis.execute_command(*self.count_held.split()))


class BullMQ(Peer):
    interpreter, driver, count_held = "node", "bullmq.mjs", "LLEN bull:bench:active"
    plan = Plan(50_000, Tuning(1, 10), {"drain": Tuning(1, 300), "exec": Tuning(2, 8),
                                        "tenants": Tuning(1, 20, "keep")})


class Sidekiq(Peer):
    interpreter, driver, count_held = "ruby", "sidekiq.rb", "LLEN queue:default"
    plan = Plan(40_000, Tuning(1, 10), {"drain": Tuning(2, 10), "exec": Tuning(2, 2)})


class Celery(Peer):
    interpreter, driver, count_held = "/usr/bin/python3", "celery_app.py", "HLEN unacked"
    plan = Plan(4_000, Tuning(1, 10, "prefork"),
                {"drain": Tuning(2, 1, "solo"), "latency": Tuning(1, 1, "solo"), "exec": Tuning(2, 1, "solo")})


class Laravel(Peer):
    """Has only no-op jobs."""
    interpreter, driver, count_held = "php", "laravel/artisan", "ZCARD queues:default:reserved"
    plan = Plan(10_000, Tuning(10, 1), {})

    def worker_command(self) -> list[str]:
        return self._command("queue:work")


class RQ(Peer):
    interpreter, driver, count_held = "/usr/bin/python3", "rq_app.py", "ZCARD rq:wip:bench"
    plan = Plan(3_000, Tuning(10, 1, "fork"),
                {"drain": Tuning(3, 1, "simple"), "latency": Tuning(1, 1, "simple"), "exec": Tuning(2, 1, "simple")})
