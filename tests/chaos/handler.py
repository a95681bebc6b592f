"""The handler of a chaos run: `handler.py exec` or `handler.py warm`.

It appends JSON lists to ./journal: each start, each end, and while it has jobs a sign of life every few milliseconds,
which is all that is known of how long a killed one ran.
"""
import heapq
import json
import os
import select
import sys
import time

JOBS, REPLIES = 3, 4
TICK = 0.02
PROCESS = os.urandom(6).hex()
journal = os.open("journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)


def note(kind: str, *facts: object) -> None:
    # The newline comes first, so that a write which a kill cuts short spoils no other.
    os.write(journal, b"\n" + json.dumps([kind, time.monotonic(), PROCESS, *facts]).encode())


def begin(job: dict, run: str) -> float:
    """Returns when the job is due to end."""
    script = job["payload"]
    lasts = 0 if os.path.exists("calm") else script.get("sleep", 0.01 if job.get("step") else 0)
    note("start", run, os.environ["CHAOS_HOST"], job["id"], job["handler"], job.get("group"), script.get("serial"),
         script.get("cost", 0), int(os.environ.get("CHAOS_PRICE", 0)), job.get("run"), job.get("step"),
         script.get("paid"))
    return time.monotonic() + lasts


def is_doomed(job: dict) -> bool:
    script, step = job["payload"], job["handler"] == "step" and job["step"]
    return bool(script.get("doomed") or step == "scan" and script["item"] == "blurred"
                or step == "ship" and script["fate"] == "dies")


def finish(job: dict, run: str) -> dict:
    """Returns the reply."""
    script = job["payload"]
    succeeds = job["attempt"] > script.get("failures", 0) and not is_doomed(job)
    note("end", run, succeeds)
    if not succeeds:
        return {"ok": False, "retry": not is_doomed(job)}
    if job["handler"] in ("undo", "tell"):
        return {"ok": True, "result": None}
    if job.get("step") in ("reserve", "charge"):
        return {"ok": True, "result": {"paid": script["paid"] + 1}}
    if job.get("step") == "ship":
        return {"ok": True, "result": {"_next_step": {"lapses": "ask", "loops": "charge"}.get(script["fate"])}}
    if job.get("step") == "plan":
        return {"ok": True, "result": {"items": list(range(script["count"]))}}
    if job.get("step") == "double":
        return {"ok": True, "result": 2 * script["item"]}
    if job.get("step") == "add":
        return {"ok": True, "result": {"sum": sum(script["doubles"])}}
    return {"ok": True, "result": run}


def serve_exec() -> None:
    job = {"id": os.environ["QUEUE_JOB_ID"], "attempt": int(os.environ["QUEUE_ATTEMPT"]),
           "handler": os.environ["QUEUE_HANDLER"], "group": os.environ.get("QUEUE_GROUP"),
           "run": os.environ.get("QUEUE_RUN"), "step": os.environ.get("QUEUE_STEP"), "payload": json.load(sys.stdin)}
    due = begin(job, PROCESS)
    while (left := due - time.monotonic()) > 0:
        time.sleep(min(left, TICK))
        note("alive")
    reply = finish(job, PROCESS)
    if not reply["ok"]:
        sys.exit(1 if reply["retry"] else os.EX_DATAERR)
    sys.stdout.write(json.dumps(reply["result"]))


def serve_warm() -> None:
    in_hand: list[tuple[float, str, dict]] = []
    unread, count, noted = b"", 0, 0.0
    with open(REPLIES, "w") as replies:
        while True:
            patience = min(max(in_hand[0][0] - time.monotonic(), 0), TICK) if in_hand else None
            if select.select([JOBS], [], [], patience)[0]:
                if not (more := os.read(JOBS, 1 << 16)):
                    return
                *lines, unread = (unread + more).split(b"\n")
                for job in map(json.loads, lines):
                    count += 1
                    run = f"{PROCESS}-{count}"
                    heapq.heappush(in_hand, (begin(job, run), run, job))
            while in_hand and in_hand[0][0] <= time.monotonic():
                _, run, job = heapq.heappop(in_hand)
                print(json.dumps({"id": job["id"], **finish(job, run)}), file=replies)
            replies.flush()
            if in_hand and time.monotonic() - noted >= TICK:
                noted = time.monotonic()
                note("alive")


if __name__ == "__main__":
    {"exec": serve_exec, "warm": serve_warm}[sys.argv[1]]()
