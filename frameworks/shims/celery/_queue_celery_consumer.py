"""Celery's consumer, changed to read no task queue. It keeps its connection for remote control and events."""
from __future__ import annotations

import os
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Callable

from celery.utils.log import worker_logger
from celery.utils.nodenames import nodename, nodesplit

from _queue_celery_dispatcher import Dispatcher
from _queue_celery_job import Job
from _queue_celery_pipes import Pipes
from _queue_celery_rates import Rate
from _queue_celery_replies import describe, put_off
from _queue_celery_revokes import load_revokes, save_revokes

if TYPE_CHECKING:
    from celery.worker.consumer import Consumer
else:
    Consumer = object  # The application may have its own.

LOOK_S = 0.01


def at_once(action: Callable[..., Any], *arguments: Any) -> None:
    action(*arguments)


class NoDelay:
    """The timer as strategies see it. The store has waited for a task's eta, by a clock that all hosts share."""

    def __init__(self, timer: Any) -> None:
        self._timer = timer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._timer, name)

    def call_at(self, eta: float, action: Callable[..., Any], arguments: Any = (), **_: Any) -> None:
        action(*arguments)


class PipeConsumer(Consumer):
    pipes: Pipes
    timer: Any
    is_listening = False

    def __init__(self, on_task_request: Callable[[Any], None], hostname: str, **options: Any) -> None:
        self._process_task = on_task_request
        self._rates: dict[str, Rate] = defaultdict(Rate)
        self._has_begun = False
        self._dispatcher: Any = None
        name, host = nodesplit(hostname)
        super().__init__(lambda request: self._dispatcher.start(request),
                         hostname=nodename(f"{name}-{os.getpid()}", host), **options)

    def start(self) -> None:
        self._dispatcher = Dispatcher(self, self.pipes, self._process_task)
        save_revokes(self.app)
        super().start()

    @property
    def task_consumer(self) -> Any:
        return self._task_consumer

    @task_consumer.setter
    def task_consumer(self, consumer: Any) -> None:
        if consumer is not None:
            consumer.consume = lambda *_, **__: None
        self._task_consumer = consumer

    def add_task_queue(self, queue: str, *arguments: Any, **options: Any) -> None:
        worker_logger.warning("Not consuming from %s: this worker's queues are those in the handler's `from`", queue)

    def update_strategies(self) -> None:
        timer, self.timer = self.timer, NoDelay(self.timer)
        try:
            super().update_strategies()
        finally:
            self.timer = timer

    def create_task_handler(self, *arguments: Any) -> Any:
        # An acknowledgement needs no connection here. After 5.6, Celery sends it by the second.
        self.call_soon = self.call_soon_ack = at_once
        try:
            return super().create_task_handler(*arguments)
        finally:
            del self.call_soon, self.call_soon_ack

    def on_ready(self) -> None:
        super().on_ready()
        # Kombu returns what a killed stock worker had taken, but only for a channel that consumes.
        self.timer.call_repeatedly(10, self.task_consumer.channel.qos.restore_visible)
        if self.hub:
            self._listen_once_up()
        elif not self.is_listening:
            self.is_listening = True
            threading.Thread(target=self._listen_without_hub, name="queue-jobs", daemon=True).start()

    def on_close(self) -> None:
        """The broker is lost, or the worker is ending. Either way, a job would only wait here."""
        if self._dispatcher and self._has_begun:
            self._dispatcher.say_quiet()
        self.is_listening &= not self.hub
        super().on_close()

    def on_send_event_buffered(self) -> None:
        super().on_send_event_buffered()
        self.pipes.wake()  # The loop may be about to sleep.

    def on_decode_error(self, message: Any, error: Exception) -> None:
        note_refusal(message, describe(error))
        super().on_decode_error(message, error)

    def on_invalid_task(self, body: Any, message: Any, error: Exception) -> None:
        note_refusal(message, describe(error))
        super().on_invalid_task(body, message, error)

    def on_unknown_message(self, body: Any, message: Any) -> None:
        note_refusal(message, "the message names no task")
        super().on_unknown_message(body, message)

    def on_unknown_task(self, body: Any, message: Any, error: Exception) -> None:
        note_refusal(message, f"NotRegistered: {error}")
        super().on_unknown_task(body, message, error)

    def _limit_task(self, request: Any, bucket: Any, tokens: int) -> None:
        job = request.message.channel
        if not isinstance(job, Job):
            super()._limit_task(request, bucket, tokens)
        elif not job.is_discard and (wait := self._rates[request.task.name].wait(bucket.fill_rate)):
            job.finish(put_off(wait, f"the rate_limit of {request.task.name}"))
        else:
            self._limit_move_to_pool(request)

    def _limit_post_eta(self, request: Any, bucket: Any, tokens: int) -> None:
        self.qos.decrement_eventually()
        self._limit_task(request, bucket, tokens)

    def _listen_once_up(self) -> None:
        if not self._dispatcher.reach.is_up() and not self._has_begun:
            self.hub.call_later(LOOK_S, self._listen_once_up)
            return
        self.is_listening = True
        self.hub.add_reader(self.pipes.requests, self._look)
        self.hub.add_reader(self.pipes.rung, self._look)

    def _listen_without_hub(self) -> None:
        while True:
            self.pipes.wait()
            self._look()

    def _look(self) -> None:
        if not self._has_begun:  # By now the worker hears of new ones.
            load_revokes(self.app)
            self._has_begun = True
        self._dispatcher.look()
        if self.pipes.is_at_end and self.hub:
            self.hub.remove(self.pipes.requests)


def note_refusal(message: Any, reason: str) -> None:
    if isinstance(message.channel, Job):
        message.channel.refusal = reason
