"""The shim protocol: jobs and stop lines come in on one pipe, and replies go out on another."""
from __future__ import annotations

import io
import json
import os
import select
from typing import Any, Iterator


class Pipes:
    """Uses file objects, since eventlet's os.read and os.write may not be called from a signal handler."""

    def __init__(self, requests: int, replies: int) -> None:
        rung, bell = os.pipe()
        self.requests, self.rung = io.FileIO(requests), io.FileIO(rung)
        self._replies, self._bell = io.FileIO(replies, "w"), io.FileIO(bell, "w")
        self.is_at_end = False
        self._unread = bytearray()
        self._line: dict[str, Any] | None = None  # of a message that has come in part
        for descriptor in (requests, replies):
            os.set_inheritable(descriptor, False)
        for descriptor in (requests, rung, bell):
            os.set_blocking(descriptor, False)
        os.register_at_fork(after_in_child=self._close)

    def read(self) -> Iterator[tuple[dict[str, Any], bytes]]:
        """Each line that has come, with the message after it. Never waits."""
        self.rung.read(1 << 16)
        while chunk := self.requests.read(1 << 16):
            self._unread += chunk
        self.is_at_end = chunk is not None
        while True:
            if self._line is None:
                end = self._unread.find(b"\n") + 1
                if not end:
                    return
                self._line = json.loads(self._take(end))
            assert self._line is not None
            size = self._line.get("bytes", 0)
            if len(self._unread) < size:
                return
            line, self._line = self._line, None
            yield line, self._take(size)

    def write(self, reply: dict[str, Any]) -> None:
        """A write of up to PIPE_BUF is atomic, so threads need no lock."""
        while len(line := json.dumps(reply, ensure_ascii=False).encode(errors="replace")) >= select.PIPE_BUF:
            reply = {**reply, "error": reply["error"][:len(reply["error"]) // 2]}
        self._replies.write(line + b"\n")

    def wait(self) -> None:
        """For where there is no event loop."""
        select.select([self.rung] if self.is_at_end else [self.rung, self.requests], [], [])

    def wake(self) -> None:
        """Makes `rung` readable. Any thread or signal handler may call it."""
        self._bell.write(b"!")

    def _take(self, size: int) -> bytes:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def _close(self) -> None:
        for file in (self.requests, self._replies, self.rung, self._bell):
            file.close()


def borrow_pipes(folder: str) -> Pipes:
    """Python's `subprocess` closes descriptors, so under a launcher that uses it they are still with the handler's
    command: the furthest ancestor that was started with this shim."""
    mark = os.fsencode(f"QUEUE_SHIM_DIR={folder}")
    holder, pid = None, os.getppid()
    while mark in _read_proc(pid, "environ").split(b"\0"):
        holder, pid = pid, int(_read_proc(pid, "stat").rpartition(b")")[2].split()[1])
    if holder is None:
        raise OSError("no parent process has them")
    return Pipes(os.open(f"/proc/{holder}/fd/3", os.O_RDONLY | os.O_NONBLOCK),
                 os.open(f"/proc/{holder}/fd/4", os.O_WRONLY))


def _read_proc(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except PermissionError:
        return b""
