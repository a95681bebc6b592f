"""One installation under test: a folder with a config, in which commands, supervisors and handlers run."""
import contextlib
import json
import os
import select
import subprocess
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .journal import Run, read_journal
from .redis_server import RedisServer
from .waiting import PATIENCE, wait_until

PROJECT = Path(__file__).resolve().parents[3]
PROGRAM = Path(os.environ.get("QUEUE_BIN", PROJECT / "build/bin/queue")).resolve()

_HANDLER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("handler.py"))]
# The lines of a [handlers.NAME] table that make it handler.py.
EXEC = f"command = {json.dumps([*_HANDLER, 'exec'])}"
WARM = f"command = {json.dumps([*_HANDLER, 'warm'])}\nmode = \"warm\""


@dataclass
class Outcome:
    status: int
    raw: bytes  # stdout
    stderr: str

    @property
    def stdout(self) -> str:
        return self.raw.decode()


@dataclass
class Started:
    """A command in the background."""
    process: subprocess.Popen
    stem: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    def stdout(self) -> str:
        return self.stem.with_suffix(".out").read_text(errors="replace")

    def log(self) -> str:
        return self.stem.with_suffix(".err").read_text(errors="replace")

    def wait_log(self, text: str) -> None:
        wait_until(self.log, lambda log: text in log)

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, timeout: float = PATIENCE) -> int:
        return self.process.wait(timeout)

    def stop(self) -> None:
        self.process.terminate()
        assert self.wait() == 0


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = str(PROGRAM)
        self.started: list[Started] = []
        self._markers: set[str] = set()
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("QUEUE_", "NOTIFY_SOCKET", "WATCHDOG_", "NO_COLOR", "TRACEPARENT"))}
        self.env["PATH"] = f"{PROGRAM.parent}:{self.env['PATH']}"

    @cached_property
    def redis(self) -> RedisServer:
        """Started on first use. Assign another before that for a server with options."""
        return RedisServer(self.folder / "redis")

    def write(self, name: str, content: str | bytes = "") -> Path:
        """Atomically, so that nothing ever reads half of it."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".draft")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(path)

    def configure(self, toml: str = "", *, file: str = "queue.toml", private: bool = False, **redis: object) -> Path:
        """Writes `toml` after a [redis] table of the keywords, and adds the handler `job` unless it is there."""
        if not private and "url" not in redis:
            redis["url"] = self.redis.url
        lines = ["[redis]", *(f"{key} = {json.dumps(value)}" for key, value in redis.items()), textwrap.dedent(toml)]
        if "[handlers.job]" not in toml:
            lines += ["[handlers.job]", EXEC]
        return self.write(file, "\n".join(lines) + "\n")

    def run(self, *words: object, stdin: str | bytes = b"", status: int | None = 0, env: dict[str, str] | None = None,
            under: Sequence[str] = ()) -> Outcome:
        """Runs `queue WORDS`, as the arguments of `under` if given, and asserts its exit status unless that is None."""
        __tracebackhide__ = True
        done = subprocess.run([*under, self.program, *map(str, words)], cwd=self.folder, env=self.env | (env or {}),
                              input=stdin if isinstance(stdin, bytes) else stdin.encode(), capture_output=True,
                              timeout=2 * PATIENCE)
        outcome = Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        assert status in (None, outcome.status), f"exit status {outcome.status}: {outcome.stderr[-2000:]}"
        return outcome

    def on_terminal(self, *words: object, env: dict[str, str] | None = None) -> str:
        """What a terminal is sent as stdout and stderr."""
        screen, terminal = os.openpty()
        shown = b""
        with subprocess.Popen([self.program, *map(str, words)], cwd=self.folder, stdin=subprocess.DEVNULL,
                              env=self.env | {"TERM": "xterm"} | (env or {}), stdout=terminal, stderr=terminal):
            os.close(terminal)
            with contextlib.suppress(OSError):  # a terminal that nobody holds reads as EIO
                while select.select([screen], [], [], PATIENCE)[0]:
                    shown += os.read(screen, 1 << 16)
            os.close(screen)
        return shown.decode().replace("\r\n", "\n")

    def json(self, *words: object) -> Any:
        return json.loads(self.run(*words, "--json").raw)

    def start(self, *words: object, env: dict[str, str] | None = None, under: Sequence[str] = ()) -> Started:
        stem = self.folder / f"started-{len(self.started)}"
        with stem.with_suffix(".out").open("wb") as out, stem.with_suffix(".err").open("wb") as err:
            process = subprocess.Popen([*under, self.program, *map(str, words)], cwd=self.folder,
                                       env=self.env | (env or {}), stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                       start_new_session=True)
        self.started.append(Started(process, stem))
        return self.started[-1]

    def work(self, *flags: object, env: dict[str, str] | None = None) -> Started:
        """Starts a supervisor, and returns once the fleet knows it."""
        supervisor = self.start("work", *flags, env=env)
        wait_until(lambda: self.pool(supervisor))
        return supervisor

    def drain(self, *flags: object) -> Outcome:
        return self.run("work", "--once", *flags)

    def pool(self, supervisor: Started) -> Any:
        """Its entry in `queue status`, or None."""
        assert supervisor.process.poll() is None, supervisor.log()[-2000:]
        return next((entry for entry in self.status()["supervisors"] if entry["pid"] == supervisor.pid), None)

    def push(self, script: object = None, handler: str = "job", **options: object) -> str:
        """`script` is the payload, as handler.py reads it; the keywords are the options of a push."""
        return self.push_many([{"handler": handler, "payload": script, **options}])[0]

    def push_many(self, jobs: Iterable[dict[str, Any]]) -> list[str]:
        """Lines of `push --jsonl`, whose handler is `job` unless they say otherwise."""
        lines = "".join(json.dumps({"handler": "job", **job}) + "\n" for job in jobs)
        return self.run("push", "--jsonl", "-", stdin=lines).stdout.split()

    def status(self) -> Any:
        return self.json("status")

    def job(self, id: str) -> Any:
        return self.json("job", id)

    def wait_state(self, id: str, state: str) -> Any:
        return wait_until(lambda: self.job(id), lambda job: job["state"] == state)

    def wait_reason(self, id: str, reason: str) -> Any:
        return wait_until(lambda: self.json("why", id), lambda why: why["reason"] == reason)

    def wait_counts(self, **counts: int) -> None:
        """Such as wait_counts(succeeded=3, waiting=0)."""
        wait_until(lambda: self.status()["jobs"], lambda jobs: counts.items() <= jobs.items())

    def overtake(self, handler: str = "job", **options: object) -> None:
        """Shows that the jobs which still wait are held back: a job pushed after them, at the lowest priority, runs.

        That job needs a free worker, and `options` that keep it clear of the limit under test. `runs` leaves it out,
        but the store counts it as succeeded."""
        (marker,) = self.push_many([{"handler": handler, "priority": -100, **options}])
        self._markers.add(marker)
        self.wait_state(marker, "succeeded")

    def wait_heartbeats(self, count: int = 2, namespace: str = "queue") -> None:
        """Until some supervisor has renewed its lease `count` times.

        After two, it has acted on the answer to a heartbeat that the store got during this call. A short `lease` in
        the config makes this quick."""
        seen: dict[str, set[float]] = {}

        def renewals() -> int:
            for supervisor, end in self.redis.client.zrange(f"{{{namespace}}}:leases", 0, -1, withscores=True):
                seen.setdefault(supervisor, set()).add(end)
            return max(map(len, seen.values()), default=0) - 1

        wait_until(renewals, lambda done: done >= count)

    def runs(self) -> list[Run]:
        return [run for run in read_journal(self.folder / "journal") if run.id not in self._markers]

    def wait_runs(self, count: int) -> list[Run]:
        """Until at least so many have started."""
        return wait_until(self.runs, lambda runs: len(runs) >= count)

    def open_gate(self, name: str) -> None:
        self.write(f"gates/{name}")
