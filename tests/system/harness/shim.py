"""Stands in for a framework's worker with its shim. It notes all that reaches it in ./heard.

A message is Sidekiq's, and its first argument is a script:

    gate       NAME: reply only once the file gates/NAME exists
    deaf       NAME: from now on read nothing, until that gate is open
    print      N lines for stdout
    quiet      say so on reading the job
    reply      keys to lay over the reply
    on_stop    the reply to a stop line, which is otherwise ignored
    on_term    the reply to TERM, after which the process exits
"""
import hashlib
import json
import os
import select
import signal
import sys
from typing import Any

JOBS, REPLIES = 3, 4
heard = os.open("heard", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
unanswered: dict[str, dict[str, Any]] = {}
deaf_until: list[str] = []
terms: list[int] = []


def note(event: str, **entry: object) -> None:
    os.write(heard, json.dumps({"event": event, "pid": os.getpid(), **entry}).encode() + b"\n")


def say(**line: object) -> None:
    os.write(REPLIES, json.dumps(line).encode() + b"\n")


def answer(id: str, keys: dict[str, Any]) -> None:
    del unanswered[id]
    say(**{"id": id, "ok": True, **keys})


def is_open(gate: str) -> bool:
    return os.path.exists(f"gates/{gate}")


def read(count: int) -> bytes:
    """Never more than that, so that the rest stays in the pipe."""
    got = bytearray()
    while len(got) < count:
        part = os.read(JOBS, count - len(got))
        if not part:
            note("end of file")
            sys.exit()
        got += part
    return bytes(got)


def script_in(message: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(message)["args"][0])
    except ValueError:
        return {}


def read_order() -> None:
    line = b""
    while not line.endswith(b"\n"):
        line += read(1)
    order = json.loads(line)
    if "stop" in order:
        note("stop", **order)
        if "on_stop" in unanswered.get(order["stop"], {}):
            answer(order["stop"], unanswered[order["stop"]]["on_stop"])
        return
    message = read(order["bytes"])
    script = unanswered[order["id"]] = script_in(message)
    deaf_until.extend([script["deaf"]] if "deaf" in script else [])
    if script.get("quiet"):
        say(quiet=True)
    for number in range(script.get("print", 0)):
        print(f"line {number} of {order['id']}")
    note("job", sha1=hashlib.sha1(message).hexdigest(), **order)


def serve() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: terms.append(number))
    note("boot", environment=dict(os.environ), mode=os.stat(os.environ["QUEUE_SHIM_DIR"]).st_mode & 0o777)
    assert read(1) == b" "
    while not terms:
        if select.select([JOBS] if all(map(is_open, deaf_until)) else [], [], [], 0.01)[0]:
            read_order()
        for id, script in list(unanswered.items()):
            if "gate" not in script or is_open(script["gate"]):
                answer(id, script.get("reply", {}))
    while all(map(is_open, deaf_until)) and unanswered and select.select([JOBS], [], [], 0)[0]:
        read_order()
    note("term")
    for id, script in list(unanswered.items()):
        if "on_term" in script:
            answer(id, script["on_term"])


if __name__ == "__main__":
    serve()
