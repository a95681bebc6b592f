"""Runs Celery's event loop while the main thread is in a task, so that heartbeats and remote control go on."""
from __future__ import annotations

import threading
import time
from typing import Any, Callable, List

from _queue_celery_pipes import Pipes

PATIENCE_S = 0.05  # A quicker task pays for no change of threads.

StartTimers = Callable[[], List[threading.Timer]]


class StandIn:
    def __init__(self, hub: Any, pipes: Pipes, look: Callable[[], None]) -> None:
        self._hub, self._pipes, self._look = hub, pipes, look
        self._turn = threading.Lock()  # Its holder may use the hub.
        self._turn.acquire()
        self._busy = threading.Event()
        self._current: StartTimers | None = None
        self._errors: list[BaseException] = []
        threading.Thread(target=self._watch, name="queue-stand-in", daemon=True).start()

    def cover(self, task: Callable[[], object], start_timers: StartTimers) -> None:
        """`start_timers` is called if the task lasts. They are cancelled when it ends."""
        self._current = start_timers
        self._busy.set()
        self._turn.release()
        try:
            task()
        finally:
            self._current = None
            self._busy.clear()
            if not self._turn.acquire(blocking=False):
                self._pipes.wake()
                self._turn.acquire()

    def pass_on_error(self) -> None:
        """Such as a lost broker or a remote `shutdown`, which the main thread's loop must see."""
        if self._errors:
            raise self._errors.pop()

    def _watch(self) -> None:
        while True:
            self._busy.wait()
            seen = self._current
            time.sleep(PATIENCE_S)
            if seen is not None and seen is self._current:
                with self._turn:
                    if seen is self._current:
                        self._serve(seen)

    def _serve(self, start_timers: StartTimers) -> None:
        timers = start_timers()
        try:
            while start_timers is self._current:
                for _ in self._hub.create_loop():
                    if start_timers is not self._current:
                        break
        except BaseException as error:
            self._errors.append(error)
        while start_timers is self._current:
            self._pipes.wait()
            self._look()
        for timer in timers:
            timer.cancel()
