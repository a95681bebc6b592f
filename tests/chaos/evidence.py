"""What a chaos run leaves for the audit. Times are of the monotonic clock."""
import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Run:
    """One start of a job, as its handler wrote it down."""
    name: str
    host: str
    id: str
    handler: str
    group: str | None
    serial: int | None  # a workflow's jobs have none
    cost: int  # the job's own
    price: int  # its handler's cost, in the config that started its process
    started: float
    last_alive: float
    succeeded: bool = False
    workflow_run: str | None = None
    step: str | None = None
    paid: int | None = None  # in the state of an order


@dataclass(frozen=True)
class Record:
    """A job as the store has it."""
    state: str
    result: str
    error: str
    attempts: int
    interruptions: int


@dataclass(frozen=True)
class Firing:
    """A job that a schedule has made, as the store has it."""
    id: str
    schedule: str
    at_ms: int  # by the wall clock
    state: str


@dataclass(frozen=True)
class Trouble:
    host: str
    began: float
    ended: float


@dataclass(frozen=True)
class Rollback:
    """Redis went back to a snapshot, which has all that was written before `began`, and nothing from after `ended`.
    It did so between `asked` and `ended`."""
    began: float
    asked: float
    ended: float
    snapshot: Path
    database: int = 0
    kept: dict[str, str] = field(default_factory=dict)  # its state of each job and run that was about at the time

    def has_finished(self, id: str) -> bool:
        """A cancelled job may have been unfinished: reading the snapshot expires what has fallen due since."""
        return self.kept.get(id) in ("succeeded", "dead")


@dataclass(frozen=True)
class LimitChange:
    """One `queue limit`. If it was not confirmed, it may have taken effect or not."""
    group: str
    max: int
    began: float
    ended: float
    confirmed: bool


@dataclass
class Message:
    """A job that Sidekiq's Redis accepted."""
    written_between: list[tuple[float, float]]  # by its producer, and by Sidekiq for each retry
    first_jobs: list[str] = field(default_factory=list)  # of the store, for its first attempt
    succeeded: bool = False
    was_killed_too_often: bool = False


@dataclass
class Evidence:
    runs: list[Run] = field(default_factory=list)
    accepted: dict[int, str] = field(default_factory=dict)  # the id that each serial's push printed
    doomed: set[int] = field(default_factory=set)  # serials whose handler gives up
    timed: dict[int, dict[str, Any]] = field(default_factory=dict)  # by serial, jobs with a key or an expiry
    pushed_between: dict[int, tuple[float, float]] = field(default_factory=dict)  # by serial
    first_seen: dict[str, Record] = field(default_factory=dict)  # some outcomes, while faults were still coming
    first_seen_at: dict[str, float] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of jobs, by state
    workflows: dict[str, int] = field(default_factory=dict)  # each run's number of items
    orders: dict[str, str] = field(default_factory=dict)  # the fate of each run of `order`
    workflow_ends: dict[str, dict[str, str]] = field(default_factory=dict)
    limit_changes: list[LimitChange] = field(default_factory=list)
    final_limits: dict[str, int] = field(default_factory=dict)  # of the groups that those were made to
    freezes: list[Trouble] = field(default_factory=list)  # of whole hosts
    troubles: list[Trouble] = field(default_factory=list)  # faults that hold a host's starts up
    spells: list[tuple[str, Trouble]] = field(default_factory=list)  # every fault, with its kind
    stalls: list[Trouble] = field(default_factory=list)  # of the machine that all runs on
    firings: list[Firing] = field(default_factory=list)
    firings_counted: int = 0
    firing_runs: list[Run] = field(default_factory=list)  # these are not among `runs`
    messages: dict[str, Message] = field(default_factory=dict)  # by Sidekiq's id
    rollbacks: list[Rollback] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    left_over: list[str] = field(default_factory=list)
    mishaps: list[str] = field(default_factory=list)  # deaths that no fault caused

    def workflow_ids(self) -> list[str]:
        return [*self.workflows, *self.orders]


def read_runs(journal: Path) -> list[Run]:
    runs: dict[str, Run] = {}
    unfinished: dict[str, str] = {}
    last_alive: dict[str, float] = {}
    for line in journal.read_bytes().splitlines():
        with contextlib.suppress(json.JSONDecodeError):  # cut short by a kill
            kind, at, process, *facts = json.loads(line)
            last_alive[process] = at
            if kind == "start":
                name, host, id, handler, group, serial, cost, price, *of_workflow = facts
                runs[name] = Run(name, host, id, handler, group, serial, cost, price, at, at, False, *of_workflow)
                unfinished[name] = process
            elif kind == "end":
                name, succeeded = facts
                runs[name].last_alive, runs[name].succeeded = at, succeeded
                del unfinished[name]
    for name, process in unfinished.items():
        runs[name].last_alive = last_alive[process]
    return list(runs.values())
