"""The day after a bad deploy, as the dashboard's tests and its screenshot show it."""
import json
from dataclasses import dataclass

from harness import WARM, Site, wait_until

CONFIG = f"""
[plans.pro]
cost_budget = 40
rate_limit = "600/1m"
[groups."tenant:*"]
cost_budget = 12
[groups.openai]
concurrency_limit = 6
[handlers.summarize]
{WARM}
concurrency = 8
concurrency_group = "openai"
[handlers.import]
{WARM}
concurrency = 8
backoff = "10ms"
max_attempts = 2
[handlers.export]
command = ["sh", "-c", "queue progress '{{\\"page\\": 3}}'; exec sleep 600"]
[schedules.nightly-report]
cron = "30 2 29 2 *"
timezone = "Europe/Berlin"
handler = "summarize"
[workflows.publish]
steps = [
  {{ name = "draft", handler = "summarize", on_error = "give up" }},
  {{ name = "review", on = {{ approve = "send", reject = "draft" }} }},
  {{ name = "send", handler = "summarize", end = true }},
  {{ name = "give up", handler = "summarize" }},
]
[workflows.brief]
max_transitions = 1
steps = [{{ name = "first", handler = "summarize" }}, {{ name = "second", handler = "summarize" }}]
[workflows.batch]
steps = [{{ name = "each", start_workflows = "items", workflow = "approval" }}]
[workflows.approval]
steps = [{{ name = "wait", on = {{ go = "wait" }} }}]
"""


def failing(cause: str) -> dict:
    frames = "".join(f'  File "app/import.py", line {10 * n}, in step{n}\n    step{n + 1}(row)\n' for n in range(6))
    return {"reply": {"ok": False, "error": f"Traceback (most recent call last):\n{frames}{cause}"}}


@dataclass
class Incident:
    dead: list[str]
    blocked: list[str]
    export: str
    review: str
    tripped: str
    batch: str


def stage_incident(site: Site) -> Incident:
    """Two tenants have 1 and 29 jobs behind their budgets, with 10 and 12 of 12 in use. 53 jobs are dead."""
    def job(tenant: str, payload: object = None, **options: object) -> dict:
        return {"handler": "import", "group": f"tenant:{tenant}", "payload": payload, **options}

    def start(workflow: str, status: str, **state: object) -> str:
        run = site.run("workflow", "start", workflow, json.dumps(state)).stdout.strip()
        wait_until(lambda: site.json("workflow", "status", run)["status"] == status)
        return run

    dead = site.push_many([*(job("acme", failing(f"KeyError: 'row {n}'")) for n in range(50)),
                           *(job("globex", failing("TimeoutError: the database is away")) for _ in range(3))])
    site.wait_counts(dead=len(dead))
    review, tripped = start("publish", "waiting"), start("brief", "failed")
    batch = site.run("workflow", "start", "batch", json.dumps({"items": [{}] * 60})).stdout.strip()
    export = site.push(handler="export", queue="reports")
    site.push_many([job("acme", {"gate": "go"}, cost=10), job("globex", {"gate": "go"}, cost=12)])
    site.wait_counts(running=3)
    blocked = site.push_many([job("acme", cost=5), *[job("globex", cost=5)] * 29])
    site.push_many([job("acme", delay="1h")] * 4)
    wait_until(lambda: site.job(export)["progress"] and site.json("workflow", "status", batch)["child_count"] == 60)
    return Incident(dead, blocked, export, review, tripped, batch)
