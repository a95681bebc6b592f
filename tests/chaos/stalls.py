"""Notes when the machine under a chaos run stands still, which is no fault of the fleet's."""
import contextlib
import threading
import time
from collections.abc import Iterator

from .evidence import Evidence, Trouble

SHORTEST_STALL = 0.4  # seconds


@contextlib.contextmanager
def noting_stalls(evidence: Evidence) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        last = time.monotonic()
        while not over.wait(0.05):
            if (now := time.monotonic()) - last > SHORTEST_STALL:
                evidence.stalls.append(Trouble("machine", last, now))
            last = now

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
