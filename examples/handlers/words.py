"""A warm handler that does one job at a time."""
import json


def handle(payload: dict) -> dict:
    return {"words": len(payload["text"].split())}


with open(3, "rb") as jobs, open(4, "w") as replies:
    for line in jobs:
        job = json.loads(line)
        try:
            reply = {"ok": True, "result": handle(job["payload"])}
        except Exception as error:
            reply = {"ok": False, "error": repr(error)}
        print(json.dumps({"id": job["id"], **reply}), file=replies, flush=True)
