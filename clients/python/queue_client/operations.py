"""What a client can do, written once for the plain and the asyncio client.

An operation is a generator that does no I/O. It yields calls and is sent their replies, with an error in the place of
each that failed; or it yields seconds to sleep.
"""
import json
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, ParamSpec, TypeVar

from . import wire
from .errors import InputError, JobFailed, PushManyError, RunFailed, WaitTimeout, translated
from .records import Duration, JobRecord, NewJob, RunRecord

P = ParamSpec("P")
T = TypeVar("T")
Call = tuple[str, list[bytes]]  # a function and its arguments
Operation = Generator[list[Call] | float, Any, T]

_BATCH_JOBS = 200
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 1.0


def _call(function: str, *arguments: object) -> Operation[Any]:
    (reply,) = yield [(function, [wire.word(argument) for argument in arguments])]
    if isinstance(reply, Exception):
        raise translated(reply)
    return reply


def _pushing(describe: Callable[P, NewJob]) -> Callable[P, Operation[str]]:
    def push(*arguments: P.args, **options: P.kwargs) -> Operation[str]:
        """Takes the arguments of NewJob, and returns the job's id."""
        return wire.text((yield from _call("queue_push", *wire.job_words(describe(*arguments, **options)))))
    return push


push = _pushing(NewJob)


def push_many(jobs: Iterable[NewJob]) -> Operation[list[str]]:
    """Returns the ids in order. After a batch with an error it sends no more, and raises PushManyError."""
    calls = [("queue_push", wire.job_words(job)) for job in jobs]
    ids: list[Any] = []
    for first in range(0, len(calls), _BATCH_JOBS):
        replies = yield calls[first:first + _BATCH_JOBS]
        ids += [None if isinstance(reply, Exception) else wire.text(reply) for reply in replies]
        if errors := [reply for reply in replies if isinstance(reply, Exception)]:
            cause = translated(errors[0])
            raise PushManyError(ids + [None] * (len(calls) - len(ids)), cause) from cause
    return ids


def job(id: str) -> Operation[JobRecord]:
    return wire.job_record((yield from _call("queue_job", id)))


def _pauses(timeout: float | timedelta | None, subject: str) -> Iterator[float]:
    """Each is a quarter of the time waited so far, so a quick job is seen soon and a long one costs few calls."""
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    begun = time.monotonic()
    while True:
        waited = time.monotonic() - begun
        left = _LONGEST_PAUSE if seconds is None else seconds - waited
        if left <= 0:
            raise WaitTimeout(f"{subject} has not ended after {seconds:g} s")
        yield min(max(waited / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE, left)


def _look(operation: Operation[T]) -> Operation[T]:
    try:
        return (yield from operation)
    except InputError as error:
        raise InputError(f"{error}; one that has ended is kept only as long as [retention] says") from None


def result(id: str, *, timeout: float | timedelta | None = None, raw: bool = False) -> Operation[Any]:
    """Waits for the job, through its retries. Returns its result as parsed JSON, or with `raw` as bytes."""
    pauses = _pauses(timeout, f"job {id}")
    while (seen := (yield from _look(job(id)))).state in ("waiting", "delayed", "running"):
        yield next(pauses)
    if seen.state != "succeeded":
        raise JobFailed(seen)
    return (seen.result or b"") if raw else json.loads(seen.result or b"null")


def start(workflow: str, state: dict[str, Any] | None = None, *, idempotency_key: str | None = None,
          group: str | None = None, queue: str | None = None, priority: int | None = None, parent: str | None = None,
          traceparent: str | None = None) -> Operation[str]:
    """Starts a run, and returns its id."""
    options = wire.option_words({"idempotency_key": idempotency_key, "group": group, "queue": queue,
                                 "priority": priority, "parent": parent, "traceparent": traceparent})
    return wire.text((yield from _call("queue_start", workflow, wire.payload_bytes(state), *options)))


def signal(run: str, event: str, data: dict[str, Any] | None = None, *, step: str | None = None) -> Operation[None]:
    """Sends an event to a run. `data` is merged into its state."""
    yield from _call("queue_signal", run, event, wire.payload_bytes(data), *wire.option_words({"step": step}))


def run(id: str) -> Operation[RunRecord]:
    return wire.run_record((yield from _call("queue_run", id)))


def run_result(id: str, *, timeout: float | timedelta | None = None) -> Operation[dict[str, Any]]:
    """Waits for the run, and returns its final state."""
    pauses = _pauses(timeout, f"run {id}")
    while (seen := (yield from _look(run(id)))).status in ("running", "waiting"):
        yield next(pauses)
    if seen.status != "succeeded":
        raise RunFailed(seen)
    return dict(seen.state)


def _limit(group: str | None, queue: str | None, *words: object) -> Operation[dict[str, str]]:
    if (group is None) == (queue is None):
        raise InputError("give either a group or a queue")
    reply = yield from _call("queue_limit", *wire.option_words({"group": group, "queue": queue}), *words)
    return {key: wire.text(value) for key, value in wire.pairs(reply).items()}


def set_plan(group: str, plan: str | None) -> Operation[dict[str, str]]:
    """Puts a tenant on a plan, or with None on none. Returns all that is now set for it at run time."""
    return _limit(group, None, *(("clear", "plan") if plan is None else ("plan", plan)))


def set_limits(*, group: str | None = None, queue: str | None = None, plan: str | None = None,
               concurrency_limit: int | None = None, cost_budget: int | None = None, rate_limit: str | None = None,
               token_rate: str | None = None, max_waiting: int | None = None,
               weight: int | None = None) -> Operation[dict[str, str]]:
    """Sets the keys that are given, and leaves the others. Returns all that is now set at run time."""
    return _limit(group, queue, *wire.option_words({
        "plan": plan, "concurrency_limit": concurrency_limit, "cost_budget": cost_budget, "rate_limit": rate_limit,
        "token_rate": token_rate, "max_waiting": max_waiting, "weight": weight}))


def clear_limits(*, group: str | None = None, queue: str | None = None,
                 keys: Sequence[str] | None = None) -> Operation[dict[str, str]]:
    """Removes those keys, or without `keys` all. Returns what is still set."""
    # To the store, `clear` with no key means all, which an empty list does not.
    words = ["clear"] if keys is None else ["clear", *keys] if keys else []
    return _limit(group, queue, *words)


def set_schedule(name: str, job: NewJob, *, cron: str | None = None, every: Duration | None = None,
                 timezone: str | None = None, overlap: bool = False, workflow: bool = False) -> Operation[None]:
    """Pushes `job` at each firing. With `workflow`, its handler names a workflow and its payload is the state."""
    options = {"cron": cron, "every": every, "timezone": timezone, "overlap": overlap or None,
               "workflow": workflow or None}
    yield from _call("queue_schedule_set", name, *wire.job_words(job), *wire.option_words(options))


def remove_schedule(name: str) -> Operation[bool]:
    """Returns whether there was one."""
    return bool((yield from _call("queue_schedule_remove", name)))
