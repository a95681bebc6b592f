"""What surrounds a task in the process that runs it."""
from __future__ import annotations

from typing import Any, Callable, NamedTuple

from celery.app.task import Task
from celery.app.trace import TraceInfo
from celery.exceptions import Retry
from celery.utils.log import worker_logger

from _queue_celery_replies import describe


class Interrupted(BaseException):
    """Unwinds a task. As it is no Exception, Celery neither records nor retries it."""


class Unfinished(NamedTuple):
    """In place of the result of a task whose end Celery has not recorded."""
    error: str
    is_interrupted: bool = False
    is_retried: bool = False  # Celery sent the retry, and then failed to store the state.


class Process:
    """For signal handlers."""
    is_in_task = False
    has_timed_out = False
    has_had_term = False


def run(trace: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return trace(*arguments)
    except Interrupted:
        return Unfinished("the task was interrupted", is_interrupted=True)
    except Exception as error:
        worker_logger.exception("Task handler raised error: %r", error)
        return Unfinished(describe(error), is_retried=follows_retry(error))


def follows_retry(error: BaseException) -> bool:
    earlier = error.__context__
    return earlier is not None and (isinstance(earlier, Retry) or follows_retry(earlier))


def run_under_signals(trace: Callable[..., Any], *arguments: Any) -> Any:
    """For the one task of its process, in the main thread."""
    def flagged() -> Any:
        try:
            Process.has_timed_out, Process.is_in_task = False, True
            return trace(*arguments)
        finally:
            Process.is_in_task = False

    return run(flagged)


def note_term() -> None:
    """The programs that a task has started get TERM too. If the task fails of that, it must not use an attempt."""
    def spared(method: Callable[..., Any]) -> Callable[..., Any]:
        def unless_interrupted(*arguments: Any, **keywords: Any) -> Any:
            if not Process.has_timed_out:
                raise Interrupted
            return method(*arguments, **keywords)
        return unless_interrupted

    if not Process.has_had_term:
        Process.has_had_term = True
        Task.retry = spared(Task.retry)
        TraceInfo.handle_error_state = spared(TraceInfo.handle_error_state)
