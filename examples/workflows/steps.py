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


def dig(payload: Payload) -> Payload:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(os.environ["PROVIDER_URL"], payload["item"].encode(), timeout=30) as reply:
        return {"question": payload["item"], "answer": reply.read().decode()}


def notify(state: Payload) -> Payload:
    print(f"Please review {state['topic']}: queue workflow signal {os.environ['QUEUE_RUN']} approve", file=sys.stderr)
    return {}


def summarize(state: Payload) -> Payload:
    count = sum(len(part["findings"]) for part in [state, *state["briefs"]])
    return {"summary": f"{count} findings on {state['topic']}, approved by {state['by']}"}


def wander(state: Payload) -> Payload:
    return {"subtopics": [{"topic": f"{state['topic']}, {angle}"} for angle in ("in depth", "in context")]}


if __name__ == "__main__":
    step = {each.__name__: each for each in (plan, dig, notify, summarize, wander)}[sys.argv[1]]
    json.dump(step(json.load(sys.stdin)), sys.stdout)
