"""What one measurement has to itself: a folder, a redis-server, and the worker processes."""
import contextlib
import os
import pwd
import signal
import socket
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from redis import Redis

from . import machine
from .marks import Marks

PROJECT = Path(__file__).resolve().parents[2]
PATIENCE_S = 300  # for any one command or wait


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


class Rig:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.redis = Redis("127.0.0.1", port)
        self.marks = Marks(folder / "marks")
        self.workers: list[subprocess.Popen[bytes]] = []
        self._log = folder / "workers.log"
        self._user: dict[str, Any] = {}

    def give_up_root(self) -> None:
        """What is started from now on runs as an ordinary user."""
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def within_reach(self, path: Path) -> Path:
        """`path`, or a copy if it lies in a folder that is closed to that user."""
        if not self._user or all(parent.stat().st_mode & stat.S_IXOTH for parent in path.parents):
            return path
        copy = self.folder / path.name
        if not copy.exists():
            subprocess.run(["cp", "--recursive", path, copy], check=True)
        return copy

    def driver(self, name: str) -> str:
        return str(self.within_reach(PROJECT / "bench/drivers") / name)

    def _how_to_start(self, settings: dict[str, object]) -> dict[str, Any]:
        # Inherited settings would point a system at some other server.
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("CELERY_", "QUEUE_", "REDIS_", "RQ_"))}
        settings = settings | {"PORT": self.port, "MARKS": self.marks.path, "STRIDE": self.marks.stride,
                               "MODULES": self.within_reach(PROJECT / "build/bench")}
        own = {f"BENCH_{name}": str(value) for name, value in settings.items()}
        folders = dict.fromkeys(("HOME", "TMPDIR"), str(self.folder))
        return {"env": inherited | own | folders | {"PYTHONDONTWRITEBYTECODE": "1"}, "cwd": self.folder, **self._user}

    def run(self, command: list[str], stdin: str = "", **settings: object) -> tuple[str, float]:
        """Returns its output, and the seconds from its start to its exit."""
        how = self._how_to_start(settings)
        with tempfile.TemporaryFile("w+") as output:
            start = time.monotonic()
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, **how)
            # With subprocess's own timeout the exit is polled for, which would add up to 50 ms.
            watchdog = threading.Timer(PATIENCE_S, process.kill)
            watchdog.start()
            try:
                process.communicate(stdin.encode())
            finally:
                watchdog.cancel()
                process.kill()
            seconds = time.monotonic() - start
            if process.returncode:
                raise RuntimeError(f"{command} ended with status {process.returncode} after {seconds:.0f} s")
            output.seek(0)
            return output.read(), seconds

    def start_worker(self, command: list[str], **settings: object) -> None:
        with self._log.open("ab") as log:
            self.workers.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                                 **self._how_to_start(settings)))

    def processes(self) -> dict[int, float]:
        """The workers and all that they started, with the CPU seconds of each."""
        return machine.cpu_seconds_of_trees([worker.pid for worker in self.workers])

    def kill_workers(self) -> None:
        for number in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, so that none can react
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        for worker in self.workers:
            worker.wait()
        self.workers.clear()

    def has_run(self, jobs: int) -> bool:
        if any(worker.poll() is not None for worker in self.workers):
            raise RuntimeError(f"a worker exited:\n{self._log.read_text()[-2000:]}")
        return self.marks.count() >= max(1, jobs // self.marks.stride)

    def wait_for_jobs(self, jobs: int) -> None:
        if not wait_until(lambda: self.has_run(jobs), PATIENCE_S):
            ran = self.marks.count() * self.marks.stride
            raise RuntimeError(f"only {ran} of {jobs} jobs ran:\n{self._log.read_text()[-2000:]}")

    def redis_cpu_seconds(self) -> float:
        info = self.redis.info("cpu")
        return float(info["used_cpu_user"] + info["used_cpu_sys"])

    def redis_bytes(self) -> int:
        return int(self.redis.info("memory")["used_memory"])

    def redis_commands(self) -> int:
        return int(self.redis.info("stats")["total_commands_processed"])


@contextlib.contextmanager
def open_rig() -> Iterator[Rig]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="queue-bench-") as folder:
        rig, log = Rig(Path(folder), port), Path(folder, "redis.log")
        log.touch()
        server = subprocess.Popen(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "",
                                   "--dir", folder, "--logfile", str(log)])
        try:
            if not wait_until(lambda: "Ready to accept connections" in log.read_text(), 10):
                raise RuntimeError(f"redis-server did not start:\n{log.read_text()}")
            yield rig
        finally:
            rig.kill_workers()
            server.kill()
            server.wait()
