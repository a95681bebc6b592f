"""A redis-server of the test's own."""
import socket
import subprocess
from collections import deque
from pathlib import Path
from typing import Any

from redis import Redis

from .waiting import wait_until


DURABLE = ("--appendonly", "yes", "--appendfsync", "always")  # options with which a kill loses no write

_holders: deque[socket.socket] = deque()


def free_port() -> int:
    """Nothing listens on it, and the kernel gives it to no other test, even while its server is down.

    A socket stays bound to it without listening, which only a server that sets SO_REUSEADDR may bind beside."""
    if len(_holders) == 100:  # more than any test has
        _holders.popleft().close()
    _holders.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


class RedisServer:
    """Listens on a free loopback port. It keeps nothing on disk, unless the options or a SAVE say so."""

    def __init__(self, folder: Path, *options: str, password: str | None = None) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.options = [*options, "--requirepass", password] if password else list(options)
        self.port = free_port()
        self.start()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = Redis("127.0.0.1", self.port, password=password, decode_responses=True,
                            encoding_errors="surrogateescape", socket_timeout=30)

    def start(self) -> None:
        """After a kill, this starts it again on the same port."""
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options],
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or "Ready to accept connections" in self.log())
        assert self.process.poll() is None, self.log()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def copy_keys_to(self, database: int) -> None:
        """At one instant, so that SWAPDB can later take the data back to it."""
        self.call("EVAL", "for _, key in ipairs(redis.call('KEYS', '*')) do "
                          "redis.call('COPY', key, key, 'DB', ARGV[1]) end", 0, database)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, *words: object) -> Any:
        return self.client.execute_command(*words)

    def fcall(self, function: str, *arguments: object, namespace: str = "queue") -> Any:
        return self.call("FCALL", function, 1, "{" + namespace + "}", *arguments)
