"""Celery's warm shutdown, put off until no task runs, since the event loop must go on for stop lines and replies."""
from __future__ import annotations

import os
import signal
from typing import Any

from celery import signals
from celery.exceptions import WorkerShutdown
from celery.worker import state
from kombu.utils.compat import detect_environment

from _queue_celery_job import Job
from _queue_celery_pipes import Pipes
from _queue_celery_running import note_term

# At HUP Celery would start anew without the shim, and at QUIT it would record its tasks as retried.
SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


class Shutdown:
    def __init__(self, consumer: Any, jobs: dict[str, Job], pipes: Pipes) -> None:
        self._consumer, self._jobs, self._pipes = consumer, jobs, pipes
        self._signal: str | None = None
        self._is_announced = False
        self._main_greenlet: Any = None
        if detect_environment() != "default":
            from greenlet import getcurrent
            self._main_greenlet = getcurrent()
        for number in SIGNALS:
            signal.signal(number, self._on_signal)
        os.register_at_fork(after_in_child=reset_signals)

    @property
    def is_wanted(self) -> bool:
        return self._signal is not None or self._pipes.is_at_end

    def proceed(self) -> None:
        if not self._is_announced:
            self._is_announced = True
            signals.worker_shutting_down.send(sender=self._consumer.controller.hostname,
                                              sig=self._signal or "SIGTERM", how="Warm", exitcode=0)
        if all(job.is_abandoned for job in list(self._jobs.values())):
            state.should_stop = 0
            if self._main_greenlet is not None:  # It would look at that only every 2 s.
                self._main_greenlet.throw(WorkerShutdown(0))

    def _on_signal(self, number: int, _: Any) -> None:
        self._signal = signal.Signals(number).name
        note_term()
        if not self._jobs and not self._consumer.is_listening:
            state.should_stop = 0
        self._pipes.wake()


def reset_signals() -> None:
    """A process that a task forks must die of them."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)
