"""Enqueues a task for each line of stdin, and prints its id.

Beside the common keys a line may have `task` (a name) and `options` (of apply_async), or be {"chain": [LINE, ...]} or
{"chord": [LINE, ...]}, which adds up the tags."""
import json
import sys
from typing import Any

from celery import chain, chord

from celery_tasks import app, total


def signature(line: dict) -> Any:
    if "chain" in line:
        return chain(*map(signature, line["chain"]))
    if "chord" in line:
        return chord([signature(part) for part in line["chord"]], total.s())
    options = {option: line[key] for key, option in (("queue", "queue"), ("delay", "countdown")) if key in line}
    options.update(line.get("options", {}))
    if "link_error" in options:
        options["link_error"] = signature(options["link_error"])
    return app.signature(line.get("task", "tasks.perform"), (line["tenant"], line["script"]), immutable=True, **options)


for text in sys.stdin:
    print(signature(json.loads(text)).apply_async().id)
