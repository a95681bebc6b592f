"""`queue` itself, with a group limit and a cost budget on every job."""
import json
import os
from pathlib import Path

from . import machine
from .rig import PROJECT
from .system import Plan, System, Tuning

PROGRAM = Path(os.environ.get("QUEUE_BIN", PROJECT / "build/bin/queue")).resolve()
COST = 2


class Queue(System):
    """Keeps no record of a job that has succeeded, like the peers."""
    retention = 'succeeded = "0s"'
    plan = Plan(200_000, Tuning(1, 10), {"drain": Tuning(2, 256), "backlog": Tuning(2, 256), "exec": Tuning(2, 1),
                                         "contention": Tuning(4, 1, limit=4)})

    def _config(self) -> str:
        return f"""
            [redis]
            url = "redis://127.0.0.1:{self.rig.port}"
            [pool]
            throughput = {json.dumps(self.tuning.throughput or "auto")}
            [retention]
            {self.retention}
            [groups.bench]
            concurrency_limit = {self.tuning.limit}
            cost_budget = {self.tuning.limit * COST}
            [handlers.job]
            command = ["node", {json.dumps(self.rig.driver("queue_handler.mjs"))}]
            mode = "warm"
            concurrency = {self.tuning.concurrency}
            concurrency_group = "bench"
            cost_units = {COST}
            [handlers.spawn]
            command = ["/bin/true"]
            concurrency_group = "bench"
            cost_units = {COST}
        """

    def _command(self, *arguments: str) -> list[str]:
        config = self.rig.folder / "queue.toml"
        if not config.exists():
            config.write_text(self._config())
        return [str(self.rig.within_reach(PROGRAM)), *arguments]

    def _work(self, *flags: str) -> list[str]:
        return self._command("work", "--workers", str(self.tuning.workers), "--log-level", "error", *flags)

    def counts(self) -> dict[str, int]:
        return dict(json.loads(self.rig.run(self._command("status", "--json"))[0])["jobs"])

    def version(self) -> str:
        return self.rig.run(self._command("--version"))[0].split()[-1]

    def push(self, kind: str, count: int) -> float:
        if kind == "paced":
            self.counts()  # any command loads the functions that the client calls
            return self.rig.run(["node", self.rig.driver("queue_client.mjs"), str(count)])[1]
        payload = {"i": "INDEX", "kind": kind, "sent": 0, "to": "user@example.com"}
        line = json.dumps({"handler": "spawn" if kind == "spawn" else "job", "payload": payload}, separators=(",", ":"))
        before, after = line.split('"INDEX"')
        with (self.rig.folder / "jobs.jsonl").open("w") as file:
            file.writelines(f"{before}{index}{after}\n" for index in range(count))
        return self.rig.run(self._command("push", "--jsonl", "jobs.jsonl"))[1]

    def start(self) -> None:
        self.rig.start_worker(self._work())

    def work_off(self) -> float:
        """Returns the seconds from the supervisor's start to its exit."""
        return self.rig.run(self._work("--once"))[1]

    def jobs_held(self) -> int:
        counts = self.counts()
        return counts["waiting"] + counts["delayed"] + counts["running"]

    def own_processes(self) -> list[int]:
        return [supervisor.pid for supervisor in self.rig.workers] + self.worker_processes()

    def worker_processes(self) -> list[int]:
        return [pid for pid in self.rig.processes() if machine.name_of(pid) == "queue-worker"]


class QueueWithRecords(Queue):
    retention = ""
