"""A network between `queue` and a test's Redis that can lose a reply."""
import contextlib
import socket
import threading

from .redis_server import RedisServer


class Relay:
    def __init__(self, server: RedisServer) -> None:
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self.marker: bytes | None = None
        self.lost = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_reply_to(self, marker: bytes) -> None:
        """The next request with these bytes reaches Redis, and its connection is cut when the reply comes."""
        self.marker = marker

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self.listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        doomed = threading.Event()
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.server.port)) as server:
            threading.Thread(target=self._pass_requests, args=[client, server, doomed], daemon=True).start()
            while (reply := server.recv(1 << 16)) and not doomed.is_set():
                client.sendall(reply)
            self.lost += doomed.is_set()
            client.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self, client: socket.socket, server: socket.socket, doomed: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):
                if self.marker and self.marker in request:
                    self.marker = None
                    doomed.set()
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)
