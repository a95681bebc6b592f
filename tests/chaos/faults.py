"""The hosts of a chaos run, and what can befall them. Each suffers one fault at a time."""
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from harness import Site, descendants
from harness.network import Network, Side
from harness.signals import OWN_PIDS, family, freeze, kill_at_once, may_have_own_pids, send

from .evidence import Evidence, Trouble
from .workload import LEASE, RELEASES, SCHEDULES, config

# A fault is brought about up to its `yield`, and mended after it.
Fault = Callable[[], Iterator[None]]
# These can come between a claim and its start.
HOLDING_UP = {"worker frozen", "supervisor frozen", "host frozen", "host cut off", "workers cut off", "replies lost"}


def name_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()
    return ""


class Victim:
    def __init__(self, name: str, seed: int, evidence: Evidence) -> None:
        self.name = name
        self.evidence = evidence
        self.dice = Random(f"{seed} {name}")
        self.faults: dict[str, Fault] = {}
        self.spared = threading.Event()

    def suffer(self, count: int, rest: float, log: Callable[[str], None]) -> None:
        """Every kind comes once before any comes again, so that a short run has its share of each."""
        kinds: list[str] = []
        for _ in range(count):
            kinds = kinds or self.dice.sample(sorted(self.faults), len(self.faults))
            kind, lasts = kinds.pop(), LEASE * self.dice.choice([0.05, 0.2, 0.5, 1.3, 2])
            if self.spared.wait(self.dice.uniform(0.5, 1.5) * rest):
                return
            log(f"{self.name}: {kind} for {lasts:g} s")
            began = time.monotonic()
            with contextlib.contextmanager(self.faults[kind])():
                time.sleep(lasts)
            if kind in HOLDING_UP:
                self.evidence.troubles.append(Trouble(self.name, began, time.monotonic()))
            self.evidence.spells.append((kind, Trouble(self.name, began, time.monotonic())))
            self.evidence.faults.append(kind)


class Host(Victim):
    def __init__(self, name: str, seed: int, evidence: Evidence, site: Site, *, is_remote: bool) -> None:
        super().__init__(name, seed, evidence)
        self.site = site
        self.network = Network(site.redis)
        self.under = OWN_PIDS if is_remote and may_have_own_pids() else ()
        self.faults = {
            "handler killed": lambda: self.kill_one("python"),
            "Sidekiq killed": lambda: self.kill_one("sidekiq"),
            "worker killed": lambda: self.kill_one("queue-worker"),
            "supervisor killed": self.kill_supervisor,
            "host killed": self.kill_host,
            "supervisor restarted": self.restart,
            "config reloaded": self.reload,
            "deploy": self.deploy,
            "worker frozen": lambda: self.freeze_one("queue-worker"),
            "supervisor frozen": lambda: self.freeze_one("queue"),
            "host frozen": self.freeze_host,
            "host cut off": lambda: self.cut("supervisor", "worker"),
            "supervisor cut off": lambda: self.cut("supervisor"),
            "workers cut off": lambda: self.cut("worker"),
            "replies lost": self.lose_replies,
            "connections half open": self.forget_connections,
        }
        self.configure(0)
        self.start()

    def configure(self, release: int, schedules: str = SCHEDULES) -> None:
        self.config = self.site.configure(config(release) + schedules, file=f"{self.name}.toml", lease=LEASE)

    def start(self) -> None:
        self.started = self.site.start("work", "--config", self.config, "--redis", self.network.url,
                                       "--log-level", "warn", "--watch-config",
                                       env={"CHAOS_HOST": self.name, "REDIS_URL": self.network.url}, under=self.under)

    def pick(self, name: str) -> list[int]:
        """One of its processes of that name, if it has any."""
        roll = self.dice.random()
        pids = [pid for pid in family(self.started) if name_of(pid).rstrip("0123456789.") == name]
        return pids[int(roll * len(pids)):][:1]

    def expect_alive(self) -> None:
        if (status := self.started.process.poll()) is not None:
            self.evidence.mishaps.append(f"{self.name} exited with {status}: {self.started.log()[-300:]}")

    def stop(self) -> None:
        self.expect_alive()
        send(descendants(self.started.pid)[:1] if self.under else [self.started.pid], SIGTERM)
        if status := self.started.wait():
            self.evidence.mishaps.append(f"{self.name} shut down with {status}: {self.started.log()[-300:]}")

    def kill_one(self, name: str) -> Iterator[None]:
        send(self.pick(name), SIGKILL)
        yield

    def kill_supervisor(self) -> Iterator[None]:
        self.expect_alive()
        yield from self.kill_one("queue")
        self.started.wait()
        self.start()

    def kill_host(self) -> Iterator[None]:
        self.expect_alive()
        kill_at_once(freeze(self.started))
        yield
        self.start()

    def restart(self) -> Iterator[None]:
        self.stop()
        self.start()
        yield

    def reload(self) -> Iterator[None]:
        """Several times over, since each reload races with the claims that are under way."""
        for _ in range(3):
            self.configure(self.dice.randrange(RELEASES))
            time.sleep(0.6)  # --watch-config lets a change stand for two of its polls
        yield

    def deploy(self) -> Iterator[None]:
        self.stop()
        self.configure(self.dice.randrange(RELEASES))
        self.start()
        yield

    def freeze_one(self, name: str) -> Iterator[None]:
        send(pids := self.pick(name), SIGSTOP)
        yield
        send(pids, SIGCONT)

    def freeze_host(self) -> Iterator[None]:
        began, pids = time.monotonic(), freeze(self.started)
        yield
        send(Random(self.dice.random()).sample(pids, len(pids)), SIGCONT)
        self.evidence.freezes.append(Trouble(self.name, began, time.monotonic()))

    def cut(self, *sides: Side) -> Iterator[None]:
        self.network.cut(*sides)
        yield
        self.network.heal()

    def lose_replies(self) -> Iterator[None]:
        self.network.cut(only_replies=True)
        yield
        self.network.reset()
        self.network.heal()

    def forget_connections(self) -> Iterator[None]:
        self.network.forget()
        yield
