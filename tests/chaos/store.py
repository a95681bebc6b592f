"""The Redis of a chaos run, and what can befall it. Some faults take it back to an earlier state."""
import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from signal import SIGCONT, SIGSTOP

from harness import DURABLE, RedisServer, Site, descendants, wait_until
from harness.network import Network
from harness.signals import kill_at_once

from .evidence import Evidence, Rollback
from .faults import Victim

OPTIONS = ("--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0")


def start_redis(folder: Path) -> RedisServer:
    return RedisServer(folder, *DURABLE, *OPTIONS)


def wait_until_synced(replica: RedisServer) -> None:
    wait_until(lambda: replica.client.info("replication").get("master_link_status") == "up")


def wait_until_durable(server: RedisServer) -> None:
    wait_until(lambda: server.client.info("persistence"),
               lambda info: not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"])


class Store(Victim):
    def __init__(self, seed: int, evidence: Evidence, site: Site, networks: list[Network]) -> None:
        super().__init__("redis", seed, evidence)
        self.folder = site.folder
        self.redis = site.redis
        self.networks = networks
        self.faults = {
            "Redis killed": self.kill,
            "Redis frozen": self.freeze,
            "functions flushed": self.flush,
            "Redis restarted from a snapshot": self.restart_from_snapshot,
            "snapshot loaded in place": self.reload_snapshot,
            "keys restored in place": self.restore_keys,
            "failover and back": self.fail_over,
        }

    def kill_server(self) -> None:
        kill_at_once([self.redis.process.pid, *descendants(self.redis.process.pid)])
        self.redis.process.wait()

    def kill(self) -> Iterator[None]:
        self.kill_server()
        yield
        self.redis.start()

    def freeze(self) -> Iterator[None]:
        self.redis.process.send_signal(SIGSTOP)
        yield
        self.redis.process.send_signal(SIGCONT)

    def flush(self) -> Iterator[None]:
        self.redis.call("FUNCTION", "FLUSH")
        yield

    def keep_snapshot(self, server: RedisServer) -> Path:
        server.call("SAVE")
        folder = self.folder / f"snapshot {len(self.evidence.rollbacks)}"
        folder.mkdir()
        return Path(shutil.copy(server.folder / "dump.rdb", folder))

    @contextlib.contextmanager
    def rolling_back(self, began: float, snapshot: Path, database: int = 0) -> Iterator[None]:
        asked = time.monotonic()
        yield
        self.evidence.rollbacks.append(Rollback(began, asked, time.monotonic(), snapshot, database))

    def restart_from_snapshot(self) -> Iterator[None]:
        began, snapshot = time.monotonic(), self.keep_snapshot(self.redis)
        yield
        with self.rolling_back(began, snapshot):
            self.kill_server()
        shutil.rmtree(self.redis.folder / "appendonlydir")
        shutil.copy(snapshot, self.redis.folder / "appendonly.aof")
        self.redis.start()

    def reload_snapshot(self) -> Iterator[None]:
        """Every connection stays open, so no pool is told."""
        began, snapshot = time.monotonic(), self.keep_snapshot(self.redis)
        yield
        with self.rolling_back(began, snapshot):
            self.redis.call("DEBUG", "RELOAD", "NOSAVE")
        wait_until_durable(self.redis)
        self.redis.call("BGREWRITEAOF")
        wait_until_durable(self.redis)

    def restore_keys(self) -> Iterator[None]:
        """Loading a snapshot also loads the library afresh. Here it keeps whatever it remembers between calls."""
        began = time.monotonic()
        self.redis.copy_keys_to(1)
        snapshot = self.keep_snapshot(self.redis)
        yield
        with self.rolling_back(began, snapshot, database=1):
            self.redis.call("SWAPDB", 0, 1)
        self.redis.call("EVAL", "redis.call('SELECT', 1) redis.call('FLUSHDB', 'ASYNC')", 0)

    def send_clients_to(self, server: RedisServer) -> None:
        for network in self.networks:
            network.server = server
            network.reset()

    def fail_over(self) -> Iterator[None]:
        """A replica is promoted, and what the old primary still takes is lost. The way back is a planned one."""
        other = RedisServer(self.folder / f"replica {len(self.evidence.rollbacks)}", *OPTIONS,
                            "--replicaof", "127.0.0.1", str(self.redis.port))
        wait_until_synced(other)
        began = time.monotonic()
        self.redis.call("SET", "mark", began)
        wait_until(lambda: other.call("GET", "mark") == str(began))
        other.call("REPLICAOF", "NO", "ONE")
        snapshot = self.keep_snapshot(other)
        yield
        with self.rolling_back(began, snapshot):
            self.redis.call("REPLICAOF", "127.0.0.1", other.port)
            self.send_clients_to(other)

        wait_until_synced(self.redis)
        time.sleep(self.dice.uniform(0.5, 2))
        wait_until_durable(self.redis)
        wait_until(lambda: other.client.info("replication")["slave0"]["state"] == "online")
        other.call("FAILOVER")
        wait_until(lambda: self.redis.client.info("replication")["role"] == "master")
        self.send_clients_to(self.redis)
        other.kill()
        shutil.rmtree(other.folder)
