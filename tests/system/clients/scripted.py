"""A warm handler that does what its payload says: scripted.py plain|threads|async"""
import asyncio
import os
import sys
import time
from typing import Any

from queue_client import Job, PermanentError, PutOff, serve


def recurse(depth: int) -> None:
    """By way of another function, since a traceback folds the repeats of one."""
    if not depth:
        raise ValueError("deep \udcff")
    through(depth - 1)


def through(depth: int) -> None:
    recurse(depth)


def outcome(job: Job) -> Any:
    match job.payload["do"]:
        case "fail":
            raise ValueError("no luck" + "!" * 5000)
        case "fail deep":
            recurse(100)
        case "escape":
            raise {"threads": SystemExit, "async": asyncio.CancelledError}.get(sys.argv[1], StopIteration)
        case "exit":
            sys.exit("enough")
        case "fork":
            if not os.fork():
                sys.exit()
            os.wait()
        case "return NaN":
            return [float("nan")]
        case "give up":
            raise PermanentError("no such document")
        case "put off":
            raise PutOff(3600, "rate limited", pause=True)
        case "put off badly":
            raise PutOff(float("nan"))
        case "count badly":
            job.report_tokens(-1)
        case "return no JSON":
            return {1, 2}
    job.report_tokens(7)
    return [job.payload.get("text"), job.attempt, job.max_attempts, job.group, job.traceparent]


def is_held(job: Job) -> bool:
    job.progress({"page": 3})
    return job.payload["do"] == "hold" and not os.path.exists("gate")


def handle(job: Job) -> Any:
    job.log(f"doing {job.payload['do']}")
    while is_held(job):
        time.sleep(0.02)
    return outcome(job)


async def handle_async(job: Job) -> Any:
    job.log(f"doing {job.payload['do']}")
    while is_held(job):
        await asyncio.sleep(0.02)
    return outcome(job)


serve(handle_async if sys.argv[1] == "async" else handle, threads=4 if sys.argv[1] == "threads" else 1)
