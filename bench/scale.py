"""What a blocked backlog costs the store: a claim beside 1,000,000 blocked jobs against one beside 1,000, and the
longest that any call blocks Redis. It calls the store's functions as a worker and a supervisor would."""
import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redis import ConnectionError as RedisConnectionError
from redis import Redis

MAX_RATIO = 2.0
MAX_CALL_MS = 20.0
SMALL = (10, 100)  # tenants, and jobs of each
ROUNDS, CLAIMS_A_ROUND = 15, 200
OPTIONS_A_PUSH = 32
HANDLERS: dict[str, dict[str, Any]] = {
    "call": {"cost": 1, "tokens": 0, "group": "provider"},
    "free": {"cost": 1, "tokens": 0},
}


def policy_fields(limits: dict[str, int]) -> list[str]:
    """As budgets/lua/limits.lua reads them. `limits` has a concurrency limit for each field."""
    fields: dict[str, Any] = {field: {"by": field, "limit": limit} for field, limit in limits.items()}
    fields |= {"d" + name: definition for name, definition in HANDLERS.items()} | {"mprovider": ["call"]}
    fields["header"] = {
        "fields": len(fields) + 1, "prefix_lengths": [len("tenant:")], "keep_ms": 0, "keep_bytes": 0, "grouping": "",
        "limits": str(limits), "queues": [], "groups": ["provider"], "handlers": [], "handler_settings": [],
    }
    return [part for field, value in fields.items() for part in (field, json.dumps(value))]


class Store:
    """One supervisor with one worker. It keeps the longest call of each kind."""

    def __init__(self, client: Redis, pid: int) -> None:
        self.client = client
        self.schedstat = Path(f"/proc/{pid}/schedstat")
        self.number = self.confirmed = 0
        self.policy = ""
        self.longest: dict[str, tuple[float, float]] = {}

    def cpu_ms(self) -> float:
        """Of Redis's main thread."""
        return int(self.schedstat.read_text().split()[0]) / 1e6

    def call(self, function: str, *arguments: object) -> Any:
        return self.client.execute_command("FCALL", "queue_2_" + function, 1, "{queue}", *arguments)

    def timed(self, kind: str, function: str, *arguments: object) -> Any:
        before = self.cpu_ms()
        reply = self.call(function, *arguments)
        slow = self.client.execute_command("SLOWLOG", "GET", 1)
        self.client.execute_command("SLOWLOG", "RESET")
        # The kernel brings the CPU time up to date when Redis sleeps, as it has by now.
        figures = (slow[0][2] / 1000 if slow else 0.0, self.cpu_ms() - before)
        self.longest[kind] = max(self.longest.get(kind, figures), figures, key=min)
        return reply

    def command(self, kind: str, function: str, *arguments: object) -> Any:
        self.number += 1
        return self.timed(kind, function, "bench", self.number, *arguments)

    def maintain(self, kind: str) -> None:
        while self.timed(kind, "maintain"):
            pass

    def reload(self, limits: dict[str, int]) -> None:
        digest = self.policy = json.dumps(limits)
        self.timed("reload", "policy_put", digest, *policy_fields(limits))
        member = {"digest": digest, "without": [], "lease": 3_600_000, "beat": 1_200_000, "identity": ""}
        self.timed("reload", "join", "s", json.dumps(member))
        self.maintain("reload")
        self.call("recover", self.request(confirmed=0))

    def request(self, **more: object) -> str:
        self.number += 1
        request = {"supervisor": "s", "worker": 0, "number": self.number, "confirmed": self.confirmed} | more
        self.confirmed = self.number
        return json.dumps(request)

    def push(self, batches: list[tuple[dict[str, str], int]]) -> str:
        """Returns the last job's id."""
        for first in range(0, len(batches), OPTIONS_A_PUSH):
            arguments: list[object] = []
            for options, count in batches[first:first + OPTIONS_A_PUSH]:
                route = "\t".join(["default", options["handler"], "", "", "hh", options.get("group", ""), "", "0"])
                terms = json.dumps({"order": options["order"]}) if "order" in options else ""
                arguments += [route, "", terms, count, *['{"doc":7}'] * count]
            ids = self.command("push", "push_batch", *arguments)[0]
        return str(ids[-28:])

    def claimant(self, take: int) -> dict[str, object]:
        return {"policy": self.policy, "usual": {"slots": take, "take": take}}

    def start_all(self) -> None:
        """Claims until only blocked jobs are left."""
        while json.loads(self.timed("claim", "exchange", self.request(claim=self.claimant(256)))[0]):
            pass

    def claim_us(self) -> float:
        """Redis's CPU time for ending a job and claiming the next, in the queue of the blocked ones."""
        self.push([({"handler": "free"}, CLAIMS_A_ROUND)])
        ended: list[str] = []
        before = self.cpu_ms()
        for _ in range(CLAIMS_A_ROUND):
            _, entry = self.call("exchange", self.request(claim=self.claimant(1)), *ended)
            ended = [entry[:13], ""]
        spent = self.cpu_ms() - before
        self.call("exchange", self.request(), *ended)
        return spent * 1000 / CLAIMS_A_ROUND


@contextmanager
def new_store(program: Path) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder:
        server = subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", f"{folder}/socket", "--save", "",
                                   "--slowlog-log-slower-than", "100"], cwd=folder, stdout=subprocess.DEVNULL)
        try:
            client = Redis(unix_socket_path=f"{folder}/socket", decode_responses=True)
            while server.poll() is None:
                try:
                    client.ping()
                    break
                except RedisConnectionError:
                    time.sleep(0.01)
            # Any command loads the library.
            subprocess.run([program.resolve(), "status", "--redis", f"unix://{folder}/socket"], cwd=folder, check=True,
                           stdout=subprocess.DEVNULL)
            yield Store(client, server.pid)
        finally:
            server.kill()
            server.wait()


def block(store: Store, limits: dict[str, int], tenants: int, jobs_each: int) -> str:
    store.reload(limits)
    last = store.push([({"handler": "call", "group": f"tenant:{n}"}, jobs_each) for n in range(tenants)])
    store.start_all()
    return last


def block_in_order(store: Store, limits: dict[str, int], tenants: int, keys_each: int) -> str:
    """Each tenant's last key has a second job, which waits behind the first."""
    store.reload(limits)
    last = store.push([({"handler": "call", "group": f"tenant:{n}", "order": f"doc:{n}:{key}"}, 1 + (key == keys_each))
                       for n in range(tenants) for key in range(1, keys_each + 1)])
    store.start_all()
    return last


def operate(store: Store, limits: dict[str, int], job: str) -> None:
    """Everything else that is done to a store of that size."""
    store.timed("survey", "survey", json.dumps(store.claimant(1)))
    store.timed("survey", "pending", json.dumps(store.claimant(1)))
    store.timed("survey", "beat", "s", "{}")
    for function, *arguments in (["status"], ["status_queues", ""], ["status_groups"], ["status_handlers"]):
        store.timed("status", function, *arguments)
    store.timed("why", "why", job)
    for account in ("qdefault", "gprovider", "gtenant:1"):
        for span in ("forever", 0):
            store.command("pause", "pause", account, span)
            store.maintain("pause")
    store.reload({field: limit + 1 for field, limit in limits.items()})
    store.timed("survey", "survey", json.dumps(store.claimant(1)))
    listed = purged = ""
    for _ in range(300):
        listed = store.timed("list", "list", json.dumps({"state": "waiting", "cursor": listed}))[0]
    for _ in range(300):
        purged = store.command("purge", "purge", json.dumps({"state": "waiting", "cursor": purged}))[0]


def measure(program: Path, title: str, limits: dict[str, int], tenants: int,
            fill: Callable[[Store, dict[str, int], int, int], str] = block) -> bool:
    with new_store(program) as small, new_store(program) as large:
        fill(small, limits, *SMALL)
        job = fill(large, limits, tenants, 10)
        rounds = [(small.claim_us(), large.claim_us()) for _ in range(ROUNDS)]
        operate(large, limits, job)
    few, many = (statistics.median(column) for column in zip(*rounds))
    print(f"\n{title}\n  a claim: {few:.0f} us beside 1,000 jobs, {many:.0f} us beside {tenants * 10:,}: "
          f"{many / few:.2f} times\n  longest call   SLOWLOG ms   CPU ms")
    for kind, (wall, cpu) in large.longest.items():
        print(f"  {kind:<12} {wall:>12.1f} {cpu:>8.1f}", flush=True)
    # SLOWLOG also counts time in which other processes had the core, and the CPU time also has reading and writing.
    return many / few <= MAX_RATIO and all(min(pair) <= MAX_CALL_MS for pair in large.longest.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built queue, whose function library is measured")
    parser.add_argument("--tenants", type=int, default=100_000, help="each has 10 jobs")
    options = parser.parse_args()
    met = [measure(options.program, "Every tenant at its own limit", {"wtenant:": 1}, options.tenants),
           measure(options.program, "Every tenant behind one full provider", {"gprovider": 3, "wtenant:": 2},
                   options.tenants),
           measure(options.program, "The same, each job with an order key of its own", {"gprovider": 3, "wtenant:": 2},
                   options.tenants, block_in_order)]
    print(f"\nAt most {MAX_RATIO:g} times the cost, and no call over {MAX_CALL_MS:g} ms:",
          "met" if all(met) else "MISSED")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
