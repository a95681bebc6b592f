"""A redis-server of the test's own."""
import socket
import subprocess
from pathlib import Path
from typing import Any

from redis import Redis

from .waiting import wait_until


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class RedisServer:
    """Listens on a free loopback port. It keeps nothing on disk, unless the options or a SAVE say so."""

    def __init__(self, folder: Path, *options: str, password: str | None = None) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.options = [*options, "--requirepass", password] if password else list(options)
        self.port = free_port()
        # Another test may take the port before the server does.
        while not self._launch():
            assert "already in use" in self.log(), self.log()
            self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = Redis("127.0.0.1", self.port, password=password, decode_responses=True,
                            encoding_errors="surrogateescape", socket_timeout=30)

    def _launch(self) -> bool:
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options],
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or "Ready to accept connections" in self.log())
        return self.process.poll() is None

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def start(self) -> None:
        """Again, on the same port."""
        assert self._launch(), self.log()

    def call(self, *words: object) -> Any:
        return self.client.execute_command(*words)

    def fcall(self, function: str, *arguments: object, namespace: str = "queue") -> Any:
        return self.call("FCALL", function, 1, "{" + namespace + "}", *arguments)
