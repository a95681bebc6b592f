"""Stands in for a pool of release 0.1.0: it makes that pool's calls, to that release's real function library."""
import gzip
import json
from typing import Any

from harness import RedisServer
from redis import Redis

from . import LIBRARY

POLICY = {"djob": {"cost": 0, "tokens": 0},
          "header": {"fields": 2, "prefix_lengths": [], "keep_ms": 3_600_000, "keep_bytes": 1 << 30, "grouping": "",
                     "limits": "", "queues": [], "groups": [], "handlers": ["job"],
                     "handler_terms": ['{"cost":0,"tokens":0}null']}}


def load_old_library(server: RedisServer) -> None:
    server.call("FUNCTION", "LOAD", "REPLACE", gzip.decompress(LIBRARY.read_bytes()))


def has_old_library(server: RedisServer) -> bool:
    return bool(server.call("FCALL", "queue_version", 0)[0] == "1")


class OldPool:
    def __init__(self, server: RedisServer, namespace: str = "queue", database: int = 0, lease_ms: int = 600_000,
                 identity: str = "{}") -> None:
        load_old_library(server)
        self.redis = Redis(port=server.port, db=database, decode_responses=True)
        self.key = "{" + namespace + "}"
        self.calls = 1
        fields = [part for field, value in POLICY.items() for part in (field, json.dumps(value))]
        self.call("policy_put", "old", *fields)
        self.call("join", "pool", json.dumps({"digest": "old", "without": [], "lease": lease_ms,
                                              "beat": lease_ms // 5, "identity": identity}))
        self.call("recover", json.dumps({"supervisor": "pool", "worker": 1, "number": 1, "confirmed": 0}))
        self.listen()

    def call(self, function: str, *arguments: object) -> Any:
        return self.redis.execute_command("FCALL", f"queue_{function}", 1, self.key, *arguments)

    def listen(self) -> None:
        self.hints = self.redis.pubsub()
        self.hints.subscribe(f"{self.key}:hints")
        self.hints.get_message(timeout=30)

    def stop_listening(self) -> None:
        self.hints.close()

    def stop(self) -> None:
        self.call("leave", "pool", "left")
        self.stop_listening()

    def exchange(self, request: dict[str, Any], *successes: str) -> Any:
        self.calls += 1
        request |= {"supervisor": "pool", "worker": 1, "number": self.calls, "confirmed": self.calls - 1}
        return self.call("exchange", json.dumps(request), *successes)

    def claim(self) -> str:
        """One job of the handler `job`. Returns its id."""
        offer = {"cost": 0, "tokens": 0, "slots": 1, "take": 1, "urgent": 1}
        answer, entry, *_ = self.exchange({"claim": {"offers": {"job": offer}, "host_idle": True}})
        return str(entry[:13] + json.loads(answer)["batches"][0]["tag"])

    def succeed(self, id: str, result: str) -> None:
        self.exchange({}, id[:13], result)
