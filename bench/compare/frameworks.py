"""A framework's application, run by its stock worker or by the same command under `queue`."""
import json
from dataclasses import dataclass

from . import scenarios
from .ours import Queue
from .peer import Celery, Laravel, Peer, Sidekiq
from .rig import PATIENCE_S, Rig, wait_until
from .scenarios import Figures, Size
from .system import System, Tuning

TENANT_LIMIT = 2
LISTS = ("queue:default", "celery", "queues:default")


@dataclass(frozen=True)
class Application:
    peer: type[Peer]
    job_class: str
    tenant: str  # where a group's template finds it
    tuning: Tuning
    tenants: int = 0  # with none, the handler has no `jobs` table

    @property
    def framework(self) -> str:
        return self.peer.__name__.lower()

    def stock(self, rig: Rig, tuning: Tuning) -> Peer:
        return self.peer(rig, tuning, tenants=self.tenants, logs=True)


APPLICATIONS = {
    "sidekiq": Application(Sidekiq, "BenchJob", "args.0.tenant", Tuning(1, 10)),
    "celery": Application(Celery, "job", "args.0.tenant", Tuning(1, 1, "solo")),
    "celery-prefork": Application(Celery, "job", "args.0.tenant", Tuning(1, 4, "prefork")),
    "laravel": Application(Laravel, r"Bench\BenchJob", "data.tenant", Tuning(1, 1)),
}


class QueueWithApplication(Queue):
    """Every setting that the config does not name is the default, those of the log and the records too."""

    def __init__(self, rig: Rig, tuning: Tuning, application: Application) -> None:
        super().__init__(rig, tuning)
        self.application = application
        self.stock = application.stock(rig, tuning)

    def _config(self) -> str:
        application = self.application
        tenants = f"""
            [handlers.app.jobs.'{application.job_class}']
            group = "tenant:{{{application.tenant}}}"
            [groups."tenant:*"]
            concurrency_limit = {TENANT_LIMIT}"""
        return f"""
            [redis]
            url = "redis://127.0.0.1:{self.rig.port}"
            [handlers.app]
            command = {json.dumps(self.stock.worker_command())}
            framework = "{application.framework}"
            concurrency = {self.tuning.concurrency}
            {tenants if application.tenants else ""}
        """

    def push(self, kind: str, count: int) -> float:
        return self.stock.push(kind, count)

    def start(self, *flags: str) -> None:
        command = self._command("work", "--workers", str(self.tuning.workers), *flags)
        self.rig.start_worker(command, **self.stock.settings())

    def expect_successes(self, jobs: int) -> None:
        if not wait_until(lambda: self.counts()["succeeded"] == jobs, PATIENCE_S / 10):
            raise RuntimeError(f"not all {jobs} jobs went through `queue`: {self.counts()}")


def drain(system: System, size: Size) -> Figures:
    """The backlog reaches the list only once the worker has booted, so that the time includes our moving it."""
    rig = system.rig
    system.push("noop", size.jobs)
    key = next(key for key in LISTS if rig.redis.exists(key))
    rig.redis.rename(key, "staged")
    rig.marks.stride = scenarios.DRAIN_STRIDE
    system.start()
    system.push("noop", 1)
    rig.wait_for_jobs(1)
    rig.marks.clear()
    rig.redis.rename("staged", key)
    figures = scenarios.watch(rig, size)
    # A worker whose shim was not loaded would leave the same marks.
    if isinstance(system, QueueWithApplication):
        system.expect_successes(size.jobs + 1)
    return figures
