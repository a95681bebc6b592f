"""Ends a task before its time: by an exception if it heeds that, and else by force."""
from __future__ import annotations

import os
import threading
import time
from typing import Callable

from celery.exceptions import SoftTimeLimitExceeded

from _queue_celery_job import Job, Stop
from _queue_celery_outcome import conclude
from _queue_celery_reach import Reach
from _queue_celery_running import Interrupted, Process

UNWINDING_S = 3.0  # KILL comes after 5, and the failure must be recorded by then.
HARD_LIMIT_UNWINDING_S = 0.5
LOOK_S = 0.02


class Stops:
    def __init__(self, jobs: dict[str, Job], reach: Reach) -> None:
        self._jobs, self._reach = jobs, reach
        self._overdue: set[str] = set()

    def begin(self, job: Job, stop: Stop, end: Callable[[Job], None] = conclude) -> None:
        """`end` records the outcome of a task that will not unwind."""
        if job.stop or job.request is None:
            return
        job.stop = stop
        if job.is_abandoned:
            return conclude(job)
        threading.Thread(target=self._pursue, args=(job, stop, end), daemon=True).start()

    def _pursue(self, job: Job, stop: Stop, end: Callable[[Job], None]) -> None:
        Process.has_timed_out |= stop.why == "timeout"
        error = SoftTimeLimitExceeded if stop.why == "timeout" else Interrupted
        while job.is_open and not self._reach.raise_in(job, error):
            time.sleep(LOOK_S)
        time.sleep(HARD_LIMIT_UNWINDING_S if stop.why == "time_limit" else UNWINDING_S)
        if not job.is_open or self._reach.kill(job):
            return
        self._overdue.add(job.id)
        # Its limits must hold for as long as it runs, so it is answered only as the process ends.
        while job.is_open and not all(other.id in self._overdue or other.is_abandoned for other in self._others()):
            time.sleep(LOOK_S)
        if job.is_open:
            end(job)
            if not self._overdue.intersection(self._jobs):
                os._exit(1)

    def _others(self) -> list[Job]:
        return list(self._jobs.values())
