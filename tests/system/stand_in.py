"""A Laravel handler, `app`, whose worker is a few lines that speak the shim protocol, so that no application boots."""
import json
import sys
from typing import Any

from harness import Site

# It answers with the message's `reply`, and writes the id of each discard's message to ./discards.
WORKER = """
import json
jobs, replies = open(3, "rb"), open(4, "w")
for line in jobs:
    job = json.loads(line)
    message = json.loads(jobs.read(job["bytes"]))
    if job.get("discard"):
        with open("discards", "a") as discards:
            print(message["id"], file=discards)
    reply = {"ok": True} if job.get("discard") else message.get("reply", {"ok": True})
    print(json.dumps({"id": job["id"], **reply}), file=replies, flush=True)
"""
HANDLER = f"""
[handlers.app]
command = {json.dumps([sys.executable, "-I", "-S", "-c", WORKER])}
framework = "laravel"
from = ["default"]
jobs.'*'.group = "tenant:{{data.tenant}}"
"""


def handled(error: str) -> dict[str, Any]:
    return {"ok": False, "handled": True, "error": error}


def message(job_class: str, tenant: int = 1, **more: object) -> str:
    command = f'O:{len(job_class.encode())}:"{job_class}":1:{{s:6:"tenant";i:{tenant};}}'
    return json.dumps({"id": "", "displayName": job_class, "job": "Illuminate\\Queue\\CallQueuedHandler@call",
                       "attempts": 0, "data": {"commandName": job_class, "command": command}, **more})


def enqueue(site: Site, *messages: str) -> None:
    site.redis.call("RPUSH", "queues:default", *messages)
