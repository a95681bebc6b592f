"""A task's own `rate_limit`. A task that waited for it in the worker would hold its limits, so it is put off."""
from __future__ import annotations

import time


class Rate:
    def __init__(self) -> None:
        self._next_start = self._last_turn = float("-inf")

    def wait(self, per_second: float) -> float:
        """Zero if a task may start now, and else the seconds until its turn behind those that were put off."""
        now, interval = time.monotonic(), 1 / per_second
        # One that comes back on time must not lose its turn because the one before it was late.
        if now >= self._next_start - interval / 2:
            self._next_start = max(self._next_start, now) + interval
            return 0
        self._last_turn = max(self._last_turn + interval, self._next_start)
        return self._last_turn - now
