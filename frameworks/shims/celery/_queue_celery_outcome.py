"""From the end of a task to its reply, which is sent only once Celery has done its part."""
from __future__ import annotations

from functools import partial
from typing import Any, Callable

from billiard.einfo import ExceptionInfo
from billiard.pool import MaybeEncodingError
from celery import states
from celery.app.task import Context
from celery.exceptions import Ignore, Reject, Retry, TaskRevokedError, Terminated, TimeLimitExceeded
from celery.utils.log import worker_logger
from celery.utils.serialization import get_pickled_exception
from kombu.exceptions import OperationalError
from redis import RedisError

from _queue_celery_job import Job
from _queue_celery_replies import DONE, Reply, describe, handled, unrecorded
from _queue_celery_running import Process, Unfinished

TERMINATED = handled("TaskRevokedError: terminated")


class Outcome:
    """Stands between a pool and the callbacks of Celery's request."""

    def __init__(self, job: Job, callbacks: dict[str, Any], on_abandon: Callable[[], None],
                 after_kill: Callable[[Callable[[], None]], object]) -> None:
        self._job, self._callbacks, self._on_abandon, self._after_kill = job, callbacks, on_abandon, after_kill
        self._writes: list[Callable[[], object]] = []

    def on_result(self, result: Any) -> None:
        job = self._job
        if isinstance(result, Unfinished):
            self._on_unfinished(result)
        elif isinstance(result, ExceptionInfo):
            self.on_error(result)
        elif job.close():
            failed, value, _ = result
            reply = reply_to(exception_in(value)) if failed else TERMINATED if job.request._already_revoked else DONE
            try:
                self._callbacks["callback"](result)
            except Exception:  # The outcome is stored by now.
                worker_logger.exception("Pool callback raised exception")
            finally:
                job.answer(unless_requeued(job, reply))

    def on_error(self, info: Any) -> None:
        error = exception_in(info)
        tell_celery = partial(self._callbacks["error_callback"], info)
        if isinstance(error, Terminated):
            record(self._job, TERMINATED, tell_celery)
        elif isinstance(error, MaybeEncodingError):  # Celery is done with the task, but cannot pickle its error.
            self._job.finish(handled(describe(error)))
        elif isinstance(error, TimeLimitExceeded):  # `on_timeout` comes next.
            self._writes.append(tell_celery)
        else:
            self._on_unfinished(Unfinished(describe(error)))

    def on_timeout(self, soft: bool, timeout: float) -> None:
        if soft:
            return self._callbacks["timeout_callback"](soft, timeout)
        job = self._job
        if job.close():
            reply = attempt(job, handled(f"TimeLimitExceeded: the task's time limit of {timeout} s"), *self._writes,
                            partial(self._callbacks["timeout_callback"], soft, timeout))
            self._after_kill(partial(job.answer, reply))

    def _on_unfinished(self, end: Unfinished) -> None:
        """Celery is not told of a lost child: it would fail the task's result and chord, though we retry it."""
        job = self._job
        if end.is_retried:
            job.finish(handled(end.error))
        elif job.stop or job.request._already_revoked:
            conclude(job)
        elif Process.has_had_term or end.is_interrupted:
            job.is_abandoned = True
            self._on_abandon()
        else:
            job.finish(unrecorded(end.error))


def reply_to(error: BaseException) -> Reply:
    if isinstance(error, Ignore):
        return DONE
    # That is how Celery reports a retry that it could not send.
    if isinstance(error, Reject) and isinstance(error.reason, (OperationalError, RedisError)):
        return unrecorded(describe(error.reason))
    if isinstance(error, Retry) and isinstance(error.exc, BaseException):
        return handled(describe(get_pickled_exception(error.exc)))
    return handled(describe(error))


def unless_requeued(job: Job, reply: Reply) -> Reply:
    return unrecorded(reply.get("error", "Reject: requeued")) if job.is_requeued else reply


def exception_in(info: Any) -> BaseException:
    error = info.exception
    if type(error).__name__ == "ExceptionWithTraceback":  # Billiard 4's wrapper, which Celery 5.2 may leave empty
        error = getattr(error, "exc", None) or Exception(info.traceback.strip().rpartition("\n")[2])
    return get_pickled_exception(error)


def info_of(error: Exception) -> Any:
    try:
        raise error
    except Exception:
        return ExceptionInfo()


def attempt(job: Job, reply: Reply, *writes: Callable[[], object]) -> Reply:
    try:
        for write in writes:
            write()
    except Exception as error:
        worker_logger.exception("Could not record the end of %s", job.request)
        return unrecorded(describe(error))
    return unless_requeued(job, reply)


def record(job: Job, reply: Reply, *writes: Callable[[], object]) -> None:
    if job.close():
        job.answer(attempt(job, reply, *writes))


def conclude(job: Job) -> None:
    """Records the end of a stopped task, which has not done so itself."""
    request, stop = job.request, job.stop
    if stop is None or stop.why == "terminated" or request._already_revoked:
        record(job, TERMINATED)
    elif stop.why == "cancelled":
        record(job, handled(f"TaskRevokedError: {stop.error}"), partial(revoke, request, terminated=True))
    else:
        error = TimeLimitExceeded(stop.error)
        record(job, handled(f"TimeLimitExceeded: {stop.error}"), partial(request.on_failure, info_of(error)))


def discard(job: Job) -> None:
    record(job, DONE, partial(revoke, job.request, terminated=False))


def revoke(request: Any, terminated: bool) -> None:
    request._announce_revoked("cancelled", terminated, None, False)
    # Celery leaves the later links of a revoked chain pending, and with them any chord that they are part of.
    if request._context.chain:
        links = Context(vars(request._context), chord=None, errbacks=None)
        request.task.backend.mark_as_failure(request.id, TaskRevokedError("cancelled"), request=links,
                                             store_result=request.store_errors, state=states.REVOKED)
