"""A warm handler that does up to `concurrency` jobs at once."""
import asyncio

from queue_client import Job, serve


async def handle(job: Job) -> dict:
    await asyncio.sleep(job.payload.get("wait", 0))  # your API call goes here
    return {"words": len(job.payload["text"].split())}


serve(handle)
