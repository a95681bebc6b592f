"""A job that has been read and not yet answered."""
from __future__ import annotations

from typing import Any, Callable, NamedTuple

from kombu.transport import virtual
from kombu.utils import json

from _queue_celery_replies import DONE, Reply


class Stop(NamedTuple):
    why: str  # "timeout" or "cancelled" from a stop line; "time_limit" or "terminated" from Celery
    error: str


class Job:
    """It is also its message's channel, so that an acknowledgement ends here and not at the broker."""

    no_ack_consumers = None

    request: Any = None  # Celery's, once it is on its way to the pool
    place: Any = None  # the thread or greenlet that is running it
    stop: Stop | None = None
    refusal: str | None = None  # why Celery did not take the message
    is_requeued = False
    is_abandoned = False  # It failed after a TERM, and is left unanswered.
    ends_at_ack = False

    def __init__(self, line: dict[str, Any], on_answer: Callable[[Job, Reply], None]) -> None:
        self.id: str = line["id"]
        self.queue: str = line["queue"]
        self.is_discard: bool = line.get("discard", False)
        self._on_answer = on_answer
        self._open = [True]

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def close(self) -> bool:
        """True for only one caller, whichever thread it is in. That one records the outcome, and calls `answer`."""
        try:
            return self._open.pop()
        except IndexError:
            return False

    def answer(self, reply: Reply) -> None:
        self._on_answer(self, reply)

    def finish(self, reply: Reply) -> None:
        if self.close():
            self.answer(reply)

    def message_of(self, envelope: bytes) -> Any:
        fields = json.loads(envelope.decode())
        # A message that was pushed by hand may lack these, and a retry follows the second.
        properties = fields.setdefault("properties", {})
        properties.setdefault("delivery_tag", self.id)
        properties.setdefault("delivery_info", {"exchange": "", "routing_key": self.queue})
        return virtual.Message(fields, channel=self)

    def decode_body(self, body: Any, encoding: str | None = None) -> Any:
        return virtual.Channel.codecs[encoding].decode(body) if encoding else body

    def basic_ack(self, tag: str, multiple: bool = False) -> None:
        if self.ends_at_ack and self.request is None:
            self.finish(DONE)

    def basic_reject(self, tag: str, requeue: bool = False) -> None:
        self.is_requeued = requeue
        if self.ends_at_ack and self.request is None:
            self.finish({"ok": False, "handled": not requeue, "error": "Reject: by the task's strategy"})


# The channel of a message whose job has been answered. A late acknowledgement does nothing there.
ANSWERED = Job({"id": "", "queue": ""}, lambda *_: None)
