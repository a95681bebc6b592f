"""Tests wait for events, not for durations."""
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Seen = TypeVar("Seen")

# A guest has one emulated CPU, which frequent looks would take from the pool.
IS_GUEST = Path("/.guest").exists()
PATIENCE = 120.0 if IS_GUEST else 30.0  # seconds; generous, since only a failing test uses it up
POLL = 0.5 if IS_GUEST else 0.025


def wait_until(look: Callable[[], Seen], holds: Callable[[Any], object] = bool, *, timeout: float = PATIENCE) -> Seen:
    """Returns the first value of `look` that `holds`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not holds(seen := look()):
        assert time.monotonic() < deadline, f"after {timeout:g} s it is still {seen!r:.500}"
        time.sleep(POLL)
    return seen


def stays(look: Callable[[], Seen], value: Seen, *, seconds: float = 0.3) -> None:
    """Waits for `value`, then gives it time to change. On a slow machine this passes whatever the program does, so
    first look for an event that must come after the change, such as Site.overtake or Site.wait_heartbeats."""
    __tracebackhide__ = True
    wait_until(look, lambda seen: seen == value)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(POLL)
        assert look() == value
