"""The handlers of the example: `steps.py NAME` reads its payload from stdin, and prints what changes in the state."""
import json
import os
import sys
import urllib.request
from typing import Any

Payload = dict[str, Any]


def plan(state: Payload) -> Payload:
    topic = state["topic"]
    return {"questions": [f"What causes {topic}?", f"Who studies {topic}?"],
            "subtopics": [{"topic": f"{kind} {topic}"} for kind in ("spring", "neap")]}


def ask_provider(path: str, text: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(os.environ["PROVIDER_URL"] + path, text.encode(), timeout=30) as reply:
        return str(reply.read().decode())


def dig(payload: Payload) -> Payload:
    return {"question": payload["item"], "answer": ask_provider("", payload["item"])}


def notify(state: Payload) -> Payload:
    print(f"Please review {state['topic']}: queue workflow signal {os.environ['QUEUE_RUN']} approve", file=sys.stderr)
    return {}


def summarize(state: Payload) -> Payload:
    count = sum(len(part["findings"]) for part in [state, *state["briefs"]])
    return {"summary": f"{count} findings on {state['topic']}, approved by {state['by']}"}


def wander(state: Payload) -> Payload:
    return {"subtopics": [{"topic": f"{state['topic']}, {angle}"} for angle in ("in depth", "in context")]}


def book(line: str) -> Payload:
    """A job can run twice, so a real ledger would take $QUEUE_JOB_ID as its idempotency key."""
    with open("ledger", "a") as ledger:
        print(line, file=ledger)
    return {}


def charge(state: Payload) -> Payload:
    credits = len(state["pages"])
    return book(f"charged {credits} credits") | {"credits": credits}


def refund(state: Payload) -> Payload:
    return book(f"refunded {state['credits']} credits")


def read_page(payload: Payload) -> Payload:
    if not payload["item"]:
        print("the page is blank", file=sys.stderr)
        sys.exit(os.EX_DATAERR)  # no retry would help
    return {"text": payload["item"]}


def text_of(state: Payload) -> str:
    return " ".join(page["text"] for page in state["texts"] if page)


def translate(state: Payload) -> Payload:
    return {"translation": ask_provider("translate", text_of(state))}


def translate_elsewhere(state: Payload) -> Payload:
    return {"translation": ask_provider("second", text_of(state)), "_next_step": "approval"}


def apologize(failure: Payload) -> Payload:
    return book(f"told the customer: {failure['error']}")


if __name__ == "__main__":
    step = globals()[sys.argv[1]]
    json.dump(step(json.load(sys.stdin)), sys.stdout)
