"""A warm handler that does one job at a time."""
from queue_client import Job, serve


def handle(job: Job) -> dict:
    return {"words": len(job.payload["text"].split())}


serve(handle)
