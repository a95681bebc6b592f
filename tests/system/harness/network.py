"""A network between `queue` and a test's Redis that can be cut, for all connections or for one kind of process."""
import contextlib
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .redis_server import RedisServer

Side = Literal["supervisor", "worker"]
# A connection is known by its calls. One that has made none of these, such as a command's, is always served.
MARKS: dict[Side, tuple[bytes, ...]] = {
    "supervisor": (b"queue_2_join", b"queue_2_beat", b"queue_2_survey", b"queue_2_release", b"queue_2_leave",
                   b"queue_2_intake", b"SUBSCRIBE", b"BLMOVE", b"EVAL"),
    "worker": (b"queue_2_exchange", b"queue_2_recover"),
}


@dataclass(eq=False)
class Wire:
    client: socket.socket
    server: socket.socket
    side: Side | None = None
    is_half_open: bool = False
    requests_pass: threading.Event = field(default_factory=threading.Event)
    replies_pass: threading.Event = field(default_factory=threading.Event)

    def reset(self) -> None:
        for end in self.client, self.server:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Network:
    """As with TCP, what was sent during a cut arrives after it, even if its sender has given up."""

    def __init__(self, server: RedisServer) -> None:
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self._lock = threading.Lock()
        self._wires: set[Wire] = set()
        self._no_requests: set[Side] = set()
        self._no_replies: set[Side] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, *sides: Side, only_replies: bool = False) -> None:
        """Until `heal`, for new connections too. With `only_replies`, calls still take effect."""
        self._no_replies.update(sides or MARKS)
        if not only_replies:
            self._no_requests.update(sides or MARKS)
        self._each(self._apply)

    def heal(self, *sides: Side) -> None:
        self._no_replies.difference_update(sides or MARKS)
        self._no_requests.difference_update(sides or MARKS)
        self._each(self._apply)

    def forget(self, *sides: Side) -> None:
        """As a firewall that drops its state: today's connections stay open and silent for good, and new ones work."""
        def silence(wire: Wire) -> None:
            wire.is_half_open |= wire.side in (sides or MARKS)
            self._apply(wire)

        self._each(silence)

    def reset(self) -> None:
        """Closes every connection, with whatever is on its way."""
        self._each(Wire.reset)

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.reset()

    def _each(self, action: Callable[[Wire], None]) -> None:
        with self._lock:
            for wire in self._wires:
                action(wire)

    def _apply(self, wire: Wire) -> None:
        for passes, blocked in (wire.requests_pass, self._no_requests), (wire.replies_pass, self._no_replies):
            if wire.is_half_open or wire.side in blocked:
                passes.clear()
            else:
                passes.set()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self.listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.server.port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            wire = Wire(client, server)
            with self._lock:
                self._wires.add(wire)
                self._apply(wire)
            threading.Thread(target=self._pass_requests, args=[wire], daemon=True).start()
            with contextlib.suppress(OSError):
                while reply := server.recv(1 << 16):
                    wire.replies_pass.wait()
                    client.sendall(reply)
            wire.replies_pass.wait()
            wire.reset()
            with self._lock:
                self._wires.remove(wire)

    def _pass_requests(self, wire: Wire) -> None:
        with contextlib.suppress(OSError):
            while request := wire.client.recv(1 << 16):
                if not wire.side:
                    self._identify(wire, request)
                wire.requests_pass.wait()
                wire.server.sendall(request)
            wire.server.shutdown(socket.SHUT_WR)

    def _identify(self, wire: Wire, request: bytes) -> None:
        with self._lock:
            for side, marks in MARKS.items():
                if any(b"\n%s\r" % mark in request for mark in marks):
                    wire.side = side
            self._apply(wire)
