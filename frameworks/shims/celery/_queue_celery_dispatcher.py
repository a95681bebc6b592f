"""Hands jobs to Celery, and answers them."""
from __future__ import annotations

import contextlib
from typing import Any, Callable

from celery.concurrency import prefork
from celery.exceptions import InvalidTaskError
from celery.utils.log import worker_logger
from celery.worker import state

from _queue_celery_inline import InlinePool
from _queue_celery_job import ANSWERED, Job, Stop
from _queue_celery_outcome import Outcome, discard
from _queue_celery_pipes import Pipes
from _queue_celery_prefork import PreforkReach
from _queue_celery_reach import GreenReach, Reach
from _queue_celery_replies import DONE, UNSTARTED, Reply, describe, handled, unreadable, unrecorded
from _queue_celery_shutdown import Shutdown
from _queue_celery_stops import Stops

# What Celery raises at a message of the wrong shape. Any other error is taken for that of a server.
MALFORMED = (ArithmeticError, AttributeError, InvalidTaskError, LookupError, RecursionError, TypeError, ValueError)


class Dispatcher:
    def __init__(self, consumer: Any, pipes: Pipes, process_task: Callable[[Any], None]) -> None:
        self.pipes = pipes
        self._consumer, self._process_task = consumer, process_task
        self._jobs: dict[str, Job] = {}
        self._starting: Job | None = None
        self._is_quiet = False
        pool = consumer.pool
        self.reach = self._reach_into(pool)
        self.stops = Stops(self._jobs, self.reach)
        self.shutdown = Shutdown(consumer, self._jobs, pipes)
        self._apply_async, pool.apply_async = pool.apply_async, self._apply

    def look(self) -> None:
        """Acts on whatever has come in."""
        for line, message in self.pipes.read():
            if "stop" not in line:
                self._take(Job(line, self._answer), message)
            elif job := self._jobs.get(line["stop"]):
                self.stops.begin(job, Stop(line["why"], line["error"]))
        if self.shutdown.is_wanted:
            self.say_quiet()
            self.shutdown.proceed()

    def say_quiet(self) -> None:
        if not self._is_quiet:
            self._is_quiet = True
            self._write({"quiet": True})

    def start(self, request: Any) -> None:
        """Celery calls it with a request that is due."""
        job = request.message.channel
        if not isinstance(job, Job):
            return self._process_task(request)
        job.request = request
        if job.is_discard:
            return discard(job)
        # Celery would report the first as a success, and the second would break its pool.
        if not hasattr(request.kwargs, "items"):
            raise InvalidTaskError("its keyword arguments are not a mapping")
        if not all(limit is None or isinstance(limit, (int, float)) for limit in request.time_limits):
            raise InvalidTaskError("its time limits are not numbers")
        self._starting = job
        try:
            self._process_task(request)
            if self._starting is job:
                job.finish(handled("TaskRevokedError: revoked or expired"))
        finally:
            self._starting = None

    def _reach_into(self, pool: Any) -> Reach:
        if isinstance(pool, InlinePool):
            return pool.attach(self, self._consumer.hub)
        if isinstance(pool, prefork.TaskPool):
            return PreforkReach(pool)
        return GreenReach(pool.spawn_n) if pool.is_green else Reach()

    def _take(self, job: Job, envelope: bytes) -> None:
        self._jobs[job.id] = job
        if self.shutdown.is_wanted:
            return job.finish(UNSTARTED)
        try:
            self._deliver(job, envelope)
        except Exception as error:
            worker_logger.exception("Could not take the message of the job %s", job.id)
            is_malformed = job.refusal or isinstance(error, MALFORMED)
            job.finish(unreadable(job.refusal or describe(error)) if is_malformed else unrecorded(describe(error)))

    def _deliver(self, job: Job, envelope: bytes) -> None:
        consumer, message = self._consumer, job.message_of(envelope)
        message.accept = consumer.task_consumer.accept
        if message.errors:
            message._reraise_error(consumer.on_decode_error)
        elif job.is_discard and self._has_own_strategy(message):
            job.finish(DONE)
        else:
            consumer.task_consumer.on_message(message)
        if job.refusal:
            job.finish(unreadable(job.refusal))
        elif job.request is None and job.is_open:
            if not message.acknowledged:
                job.ends_at_ack = True  # A strategy such as celery-batches' keeps messages for later.
            else:
                job.finish(DONE if job.is_discard or self._has_own_strategy(message)
                           else handled("TaskRevokedError: revoked or expired"))

    def _has_own_strategy(self, message: Any) -> bool:
        task = self._consumer.app.tasks.get(message.headers.get("task"))
        return task is not None and task.Strategy != "celery.worker.strategy:default"

    def _apply(self, target: Callable[..., Any], args: Any = None, kwargs: Any = None, **options: Any) -> Any:
        job, self._starting = self._starting, None
        if job is None:
            return self._apply_async(target, args, kwargs, **options)
        outcome = Outcome(job, options, self.pipes.wake, self._after_kill)
        return self._apply_async(*self.reach.surround(job, target, args), **{
            **options, "callback": outcome.on_result, "error_callback": outcome.on_error,
            "timeout_callback": outcome.on_timeout})

    def _after_kill(self, answer: Callable[[], None]) -> None:
        """The prefork pool reports a hard time limit first, and kills the child next."""
        hub = self._consumer.hub
        hub.call_soon(answer) if hub and isinstance(self.reach, PreforkReach) else answer()

    def _answer(self, job: Job, reply: Reply) -> None:
        if job.request is not None:
            state.task_ready(job.request)
            # The job and its message would otherwise keep each other until the garbage collector comes.
            job.request.message.channel = ANSWERED
        self._write({"id": job.id, **reply})
        if self._jobs.get(job.id) is job:  # It may be back already.
            del self._jobs[job.id]
        if self.shutdown.is_wanted:
            self.pipes.wake()

    def _write(self, line: dict[str, Any]) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.pipes.write(line)
