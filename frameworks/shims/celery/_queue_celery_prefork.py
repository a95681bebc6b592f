"""The prefork pool. A TERM reaches its children too, and only the parent can tell what that means for their tasks."""
from __future__ import annotations

import contextlib
import os
import signal
from typing import Any, Callable

import billiard.pool
import billiard.popen_fork
from celery.exceptions import SoftTimeLimitExceeded

from _queue_celery_job import Job
from _queue_celery_reach import Reach
from _queue_celery_running import Process, note_term, run_under_signals

# A child has the same handler for it as for TERM.
END_CHILD = signal.SIGHUP


def leave_term_to_parent() -> None:
    reset_signals = billiard.pool.reset_signals

    def set_signals(*arguments: Any, **keywords: Any) -> None:
        reset_signals(*arguments, **keywords)
        signal.signal(signal.SIGTERM, lambda *_: note_term())

    def on_soft_limit(*_: Any) -> None:
        if Process.is_in_task:
            Process.has_timed_out = True
            raise SoftTimeLimitExceeded

    billiard.pool.reset_signals, billiard.pool.soft_timeout_sighandler = set_signals, on_soft_limit
    billiard.pool.TERM_SIGNAL = billiard.popen_fork.TERM_SIGNAL = END_CHILD


class PreforkReach(Reach):
    def __init__(self, pool: Any) -> None:
        self._size, self._children = pool.limit, pool._pool
        terminate_job = pool.terminate_job
        pool.terminate_job = lambda pid, sig=None: terminate_job(pid, END_CHILD if sig == signal.SIGTERM else sig)
        # When the broker is lost, Celery forgets the tasks on their way to a child, as the broker would resend them.
        pool.flush = pool.flush and self._finish_writes

    def surround(self, job: Job, trace: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any]:
        return run_under_signals, (trace, *arguments)

    def raise_in(self, job: Job, error: type[BaseException]) -> bool:
        return self._signal(job, billiard.pool.SIG_SOFT_TIMEOUT if error is SoftTimeLimitExceeded else END_CHILD)

    def kill(self, job: Job) -> bool:
        return self._signal(job, signal.SIGKILL)

    def is_up(self) -> bool:
        """Whether every child has got through worker_process_init. Only a pool with an event loop knows."""
        return len(getattr(self._children, "_all_inqueues", range(self._size))) >= self._size

    def _signal(self, job: Job, number: int) -> bool:
        pid = job.request.worker_pid
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return bool(pid)

    def _finish_writes(self) -> None:
        for result in list(self._children._cache.values()):
            writer = getattr(result, "_writer", lambda: None)()
            if writer in self._children._active_writers:
                self._children._flush_writer(result._write_to, writer)
