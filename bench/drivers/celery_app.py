"""Celery driver. Its commands and environment are described in compare/peer.py.

BENCH_MODE is a pool name, optionally followed by "+late" to acknowledge jobs after they ran.
"""

import os
import subprocess
import sys
import time
from typing import Any

import celery

MARKS = os.open(os.environ["BENCH_MARKS"], os.O_WRONLY | os.O_APPEND)
STRIDE = int(os.environ["BENCH_STRIDE"])
TENANTS = int(os.environ["BENCH_TENANTS"])
LOG_LEVEL = "WARNING" if os.environ["BENCH_LOGS"] == "1" else "ERROR"
POOL, _, LATE = os.environ["BENCH_MODE"].partition("+")

app = celery.Celery("bench", broker=f"redis://127.0.0.1:{os.environ['BENCH_PORT']}/0")
app.conf.update(task_ignore_result=True, task_acks_late=bool(LATE))


@app.task(name="job")
def handle(job: dict[str, Any]) -> None:
    if job["kind"] == "spawn":
        subprocess.run(["/bin/true"], check=True)
    if job["i"] % STRIDE == 0:
        os.write(MARKS, f"{job['i']} {job['sent']} {time.monotonic()}\n".encode())
    if job["kind"] == "hold":
        time.sleep(150)


def enqueue(kind: str, count: int) -> None:
    # Celery has no bulk call; holding one producer is what its documentation suggests.
    with app.producer_or_acquire() as producer:
        producer.connection.connect()
        start = time.monotonic()
        for i in range(count):
            sent = time.monotonic() if kind == "paced" else 0
            job = {"i": i, "kind": kind, "sent": sent, "to": "user@example.com"}
            if TENANTS:
                job["tenant"] = i % TENANTS
            handle.apply_async((job,), producer=producer)
            if kind == "paced":
                time.sleep(0.01)
        print(time.monotonic() - start)


if __name__ == "__main__":
    if sys.argv[1] == "version":
        print(celery.__version__)
    elif sys.argv[1] == "work":
        app.worker_main([
            "worker", f"--loglevel={LOG_LEVEL}", f"--pool={POOL}", f"--hostname=bench{os.getpid()}",
            f"--concurrency={os.environ['BENCH_CONCURRENCY']}",
            "--prefetch-multiplier=4",
            "--without-gossip", "--without-mingle", "--without-heartbeat",
        ])
    else:
        enqueue(sys.argv[2], int(sys.argv[3]))
