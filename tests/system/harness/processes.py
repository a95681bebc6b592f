"""The process tree, from /proc."""
import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable
from pathlib import Path

from .waiting import wait_until

PR_SET_CHILD_SUBREAPER = 36


def _state_and_parent(pid: int) -> tuple[str, int]:
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1].split()[:2]
    except (OSError, IndexError):
        return "X", 0
    return state.decode(), int(parent)


def is_running(pid: int) -> bool:
    return _state_and_parent(pid)[0] not in "ZX"


def wait_until_gone(pids: Iterable[int]) -> None:
    watched = list(pids)
    wait_until(lambda: [pid for pid in watched if is_running(pid)], lambda left: not left)


def descendants(root: int) -> list[int]:
    """Parents come before their children; zombies count."""
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        children.setdefault(_state_and_parent(pid)[1], []).append(pid)
    found = [root]
    for pid in found:
        found.extend(children.pop(pid, []))
    return found[1:]


def adopt_orphans() -> None:
    """Daemons, such as a private store, then remain descendants of this process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    def kill_and_reap() -> list[int]:
        left = descendants(os.getpid())
        for pid in left:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        return left

    wait_until(kill_and_reap, lambda left: not left)
