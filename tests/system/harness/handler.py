"""The handler of the tests: `handler.py exec` or `handler.py warm`.

It notes each start and end in ./journal. The payload is its script, whose keys act in this order:

    tag        anything; noted in the journal
    attempts   N: obey the rest only in the first N attempts, and then just succeed
    hold_mib   N: touch that much memory, and keep it until the job ends
    gate       NAME: wait until the file gates/NAME exists
    sleep      seconds
    stderr     text to write there
    signal     a number to send to itself
    exit       a status to exit with
    result     exec: text for stdout. warm: the result. The default is the payload
    reply      warm: keys to lay over the reply, such as {"ok": false, "retry": false}; or a string, as the whole line
"""
import json
import os
import sys
import time

JOBS, REPLIES = 3, 4
journal = os.open("journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)


def note(**entry: object) -> None:
    os.write(journal, json.dumps(entry).encode() + b"\n")


def perform(job: dict) -> dict:
    """Returns the part of the script that applies to this attempt."""
    script = job["payload"] if isinstance(job["payload"], dict) else {}
    run = os.urandom(8).hex()
    note(run=run, started=time.monotonic(), pid=os.getpid(), tag=script.get("tag"),
         **{key: job[key] for key in ("id", "attempt", "handler", "queue")})
    if job["attempt"] > script.get("attempts", job["attempt"]):
        script = {}
    held = b"x" * (script.get("hold_mib", 0) << 20)
    while "gate" in script and not os.path.exists(f"gates/{script['gate']}"):
        time.sleep(0.01)
    time.sleep(script.get("sleep", 0))
    del held
    print(script.get("stderr", ""), end="", file=sys.stderr, flush=True)
    note(run=run, ended=time.monotonic())
    if "signal" in script:
        os.kill(os.getpid(), script["signal"])
    if "exit" in script:
        os._exit(script["exit"])
    return script


def serve_exec() -> None:
    payload = sys.stdin.read()
    script = perform({"id": os.environ["QUEUE_JOB_ID"], "attempt": int(os.environ["QUEUE_ATTEMPT"]),
                      "handler": os.environ["QUEUE_HANDLER"], "queue": os.environ["QUEUE_NAME"],
                      "payload": json.loads(payload or "null")})
    sys.stdout.write(script.get("result", payload))


def serve_warm() -> None:
    import threading  # only here, since an exec handler pays for each import in every job

    replies, one_at_a_time = open(REPLIES, "w"), threading.Lock()

    def answer(job: dict) -> None:
        script = perform(job)
        reply = script.get("reply", {})
        if isinstance(reply, dict):
            reply = json.dumps({"id": job["id"], "ok": True, "result": script.get("result", job["payload"]), **reply})
        with one_at_a_time:
            print(reply, file=replies, flush=True)

    for line in open(JOBS, "rb"):
        threading.Thread(target=answer, args=[json.loads(line)]).start()


if __name__ == "__main__":
    {"exec": serve_exec, "warm": serve_warm}[sys.argv[1]]()
