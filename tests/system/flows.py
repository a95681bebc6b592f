"""Workflows for the tests: handlers that are Python expressions, and ways to start and watch runs."""
import json
import sys
from collections import Counter

from harness import wait_until

# `p` is the payload. Each start leaves a line in ./starts.
STEP = """
import json, os, subprocess, sys, time
def gate(name):
    while not os.path.exists("gates/" + name):
        time.sleep(0.01)
def is_open(name):
    return os.path.exists("gates/" + name)
def answer(p):
    with open("starts", "a") as starts:
        starts.write(json.dumps([sys.argv[1], p.get("index")]) + "\\n")
    return eval(sys.argv[2], globals() | {"p": p, "env": os.environ, "exit": sys.exit})
if sys.argv[3] == "exec":
    result = answer(json.load(sys.stdin))
    sys.stdout.write(result if isinstance(result, str) else "" if result is None else json.dumps(result))
else:
    replies = open(4, "w")
    for job in map(json.loads, open(3)):
        print(json.dumps({"id": job["id"], "ok": True, "result": answer(job["payload"])}), file=replies, flush=True)
"""


def handler(name, expression="None", mode="exec", **keys):
    keys = {"command": [sys.executable, "-I", "-S", "step.py", name, expression, mode], "mode": mode, **keys}
    return f"\n[handlers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def workflow(name, *steps, **keys):
    """Each step is the inside of its inline table."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    return "\n".join([f"\n[workflows.{name}]", *lines, "steps = [", *(f"{{ {step} }}," for step in steps), "]\n"])


def does(name):
    return f'name = "{name}", handler = "{name}"'


EACH = 'name = "each", for_each = "items", handler = "each", result = "out"'
KIDS = 'name = "kids", start_workflows = "kids", workflow = "kid", result = "out"'


class Flows:
    def __init__(self, site):
        self.site = site
        site.write("step.py", STEP)

    def configure(self, *tables, **options):
        self.site.configure("".join(tables), **options)

    def run(self, *words, **options):
        return self.site.run("workflow", *words, **options)

    def start(self, state=None, *flags, name="w"):
        return self.run("start", name, "-", *flags, stdin=json.dumps(state or {})).stdout.strip()

    def status(self, id):
        return self.site.json("workflow", "status", id)

    def wait(self, id, status="succeeded"):
        run = wait_until(lambda: self.status(id), lambda run: run["status"] == status or run["ended_at_ms"])
        assert run["status"] == status, run["error"]
        return run

    def finish(self, id, status="succeeded", workers=2):
        self.site.drain("--workers", workers)
        run = self.status(id)
        assert run["status"] == status, run["error"]
        return run

    def listed(self, *flags):
        return self.site.json("workflow", "list", "--limit", 100_000, *flags)

    def log(self):
        """Each start so far, as the handler's name and the item's index."""
        path = self.site.folder / "starts"
        return [tuple(json.loads(line)) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def starts(self):
        return dict(Counter(name for name, _ in self.log()))

    def wait_starts(self, **counts):
        wait_until(self.starts, lambda starts: all(starts.get(name, 0) >= count for name, count in counts.items()))
