"""How an exception is raised in a running task, in each kind of pool."""
from __future__ import annotations

import ctypes
import threading
from typing import Any, Callable

from _queue_celery_job import Job
from _queue_celery_running import run


class Reach:
    """For pools that run tasks in the worker's own process."""

    def surround(self, job: Job, trace: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any]:
        """What the pool is to call instead, and with what."""
        return self._run, (job, trace, *arguments)

    def raise_in(self, job: Job, error: type[BaseException]) -> bool:
        """False if the task is not running."""
        place = job.place
        if place is not None:
            self._raise_at(place, error)
        return place is not None

    def kill(self, job: Job) -> bool:
        """False if the task can end only with this process."""
        return False

    def is_up(self) -> bool:
        return True

    def _run(self, job: Job, trace: Callable[..., Any], *arguments: Any) -> Any:
        def placed() -> Any:
            try:
                job.place = self._here()
                return trace(*arguments)
            finally:
                job.place = None

        return run(placed)

    def _here(self) -> Any:
        return threading.get_ident()

    def _raise_at(self, place: Any, error: type[BaseException]) -> None:
        # It is raised once the thread runs Python again.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(place), ctypes.py_object(error))


class GreenReach(Reach):
    def __init__(self, spawn: Callable[..., object]) -> None:
        from greenlet import getcurrent
        self._spawn, self._getcurrent = spawn, getcurrent

    def _here(self) -> Any:
        return self._getcurrent()

    def _raise_at(self, place: Any, error: type[BaseException]) -> None:
        # The greenlet that throws is never resumed.
        self._spawn(lambda: place.dead or place.throw(error))
