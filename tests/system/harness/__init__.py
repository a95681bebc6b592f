"""What the tests of the built program stand on. conftest.py makes the fixtures from it."""
from .journal import Run, peak_concurrency
from .processes import descendants, is_running, wait_until_gone
from .redis_server import DURABLE, RedisServer, free_port
from .relay import Relay
from .site import EXEC, WARM, Outcome, Site, Started
from .waiting import stays, wait_until

__all__ = [
    "DURABLE", "EXEC", "WARM", "Outcome", "RedisServer", "Relay", "Run", "Site", "Started", "descendants", "free_port",
    "is_running", "peak_concurrency", "stays", "wait_until", "wait_until_gone",
]
