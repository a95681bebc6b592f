"""The pool for a concurrency of 1: Celery's `solo`, with what applications rely on in `prefork`."""
from __future__ import annotations

import os
import signal
import threading
import time
from functools import partial
from typing import Any, Callable

from billiard.compat import mem_rss
from billiard.process import current_process
from celery import signals
from celery.concurrency import solo
from celery.concurrency.base import apply_target
from celery.exceptions import SoftTimeLimitExceeded, TimeLimitExceeded

from _queue_celery_job import Job, Stop
from _queue_celery_outcome import info_of
from _queue_celery_reach import Reach
from _queue_celery_running import Process, Unfinished, run_under_signals
from _queue_celery_stand_in import StandIn

RAISE = signal.SIGRTMIN + 1  # Tasks use SIGALRM themselves, and Celery has both user signals.


class InlineReach(Reach):
    """Only a signal can end a blocking call."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._thread = threading.get_ident()
        self._pending: list[tuple[Job, type[BaseException]]] = []
        signal.signal(RAISE, self._on_signal)

    def surround(self, job: Job, trace: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any]:
        self.job = job
        return run_under_signals, (trace, *arguments)

    def raise_in(self, job: Job, error: type[BaseException]) -> bool:
        if not Process.is_in_task:
            return False
        self._pending = [(job, error)]
        signal.pthread_kill(self._thread, RAISE)
        return True

    def _on_signal(self, *_: Any) -> None:
        for job, error in self._pending:
            if job is self.job and Process.is_in_task:
                Process.has_timed_out |= error is SoftTimeLimitExceeded
                raise error


class InlinePool(solo.TaskPool):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        current_process().index = 0
        options["app"].loader.init_worker_process()
        super().__init__(*arguments, **options)  # It sends worker_process_init.
        self.on_apply = self._schedule
        self._completed = 0

    def attach(self, dispatcher: Any, hub: Any) -> Reach:
        self._dispatcher, self._hub, self._reach = dispatcher, hub, InlineReach()
        self._stand_in = StandIn(hub, dispatcher.pipes, dispatcher.look)
        return self._reach

    def terminate_job(self, pid: int, signum: int | None = None) -> None:
        job = self._reach.job
        if job is not None and signum == signal.SIGUSR1:
            self._reach.raise_in(job, SoftTimeLimitExceeded)
        elif job is not None:
            self._dispatcher.say_quiet()
            self._dispatcher.stops.begin(job, Stop("terminated", "terminated"))

    def on_stop(self) -> None:
        signals.worker_process_shutdown.send(sender=None, pid=os.getpid(), exitcode=0)

    def _schedule(self, target: Callable[..., Any], arguments: Any, _: Any, **options: Any) -> None:
        # Between two polls, no event is left over that the stand-in might take first.
        self._hub.call_soon(partial(self._run, target, arguments, options))

    def _run(self, target: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> None:
        job: Any = self._reach.job
        results: list[Any] = []
        options["accept_callback"](os.getpid(), began := time.monotonic())
        self._stand_in.cover(partial(apply_target, target, arguments, callback=results.append),
                             partial(self._start_timers, job, began, options))
        self._reach.job = None
        self._completed += 1
        if self._is_worn_out():
            self._dispatcher.say_quiet()
        if job.stop and job.stop.why == "time_limit" and isinstance(results[0], Unfinished):
            self._report_hard_limit(options)
        else:
            options["callback"](results[0])
        self._stand_in.pass_on_error()

    def _limit(self, name: str, options: dict[str, Any]) -> float | None:
        return options.get(name) or self.options.get(name)

    def _start_timers(self, job: Job, began: float, options: dict[str, Any]) -> list[threading.Timer]:
        soft, hard = self._limit("soft_timeout", options), self._limit("timeout", options)

        def on_soft() -> None:
            options["timeout_callback"](True, soft)
            self._reach.raise_in(job, SoftTimeLimitExceeded)

        def on_hard() -> None:
            self._dispatcher.say_quiet()  # Celery trusts no process that it has cut a task short in.
            self._dispatcher.stops.begin(job, Stop("time_limit", ""), end=lambda _: self._report_hard_limit(options))

        timers = [threading.Timer(began + limit - time.monotonic(), action)
                  for limit, action in ((soft, on_soft), (hard, on_hard)) if limit]
        for timer in timers:
            timer.start()
        return timers

    def _report_hard_limit(self, options: dict[str, Any]) -> None:
        """By the same two calls as the prefork pool."""
        limit = self._limit("timeout", options)
        options["error_callback"](info_of(TimeLimitExceeded(limit)))
        options["timeout_callback"](False, limit)

    def _is_worn_out(self) -> bool:
        tasks, kib = self.options.get("maxtasksperchild"), self.options.get("max_memory_per_child")
        return bool(tasks and self._completed >= tasks or kib and mem_rss() > kib)
