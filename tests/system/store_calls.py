"""The calls of our functions that reach a Redis, as events to wait for."""
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from harness.waiting import PATIENCE


@contextlib.contextmanager
def store_calls(site: Any) -> Iterator[Iterator[str]]:
    """Gives the name of each function that is called from now on. `"beat" in calls` waits for the next."""
    deadline = time.monotonic() + PATIENCE

    def names(monitor: Any) -> Iterator[str]:
        for entry in monitor.listen():
            assert time.monotonic() < deadline, "the call did not come"
            words = entry["command"].split(" ", 2)
            if words[0] == "FCALL":
                yield words[1].removeprefix("queue_2_")

    with site.redis.client.monitor() as monitor:
        yield names(monitor)
