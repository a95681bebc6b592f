"""Small Sidekiq, Celery and Laravel applications that know nothing of `queue`, one in each folder here.

Each finds its Redis by $REDIS_URL. Its `application.toml` has the keys of `Layout`. Its producer reads lines of
{"tenant", "script"}, with any of "queue" and "delay" (seconds), enqueues a job for each, and prints the framework's id.
That job keeps ./journal as harness/handler.py does, with the framework's id and attempt, and obeys the script's `tag`,
`gate`, `sleep` and `fail`. The framework retries it once, within a second or two.

To test another installation than Debian's, set QUEUE_TEST_SIDEKIQ, QUEUE_TEST_CELERY or QUEUE_TEST_LARAVEL to a folder
that has its programs. That goes first in PATH.
"""
import json
import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Site

FRAMEWORKS = ("sidekiq", "celery", "laravel")


@dataclass(frozen=True)
class Layout:
    worker: list[str]  # the stock command, which runs one job at a time from both queues
    producer: list[str]
    queues: list[str]  # the default, and one more
    job_class: str
    tenant: str  # where a group's template finds it, such as args.0
    list_prefix: str  # with a queue's name, the key of its list
    source_prefix: str = ""
    prepare: str = "true"  # a shell command


class Application:
    """A copy of one in the site's folder."""

    def __init__(self, site: Site, framework: str, redis_url: str | None = None) -> None:
        folder = Path(__file__).with_name(framework)
        self.site, self.framework = site, framework
        self.layout = Layout(**tomllib.loads((folder / "application.toml").read_text()))
        shutil.copytree(folder, site.folder, dirs_exist_ok=True)
        programs = os.environ.get(f"QUEUE_TEST_{framework.upper()}", "/usr/bin")
        site.env |= {"PATH": f"{site.env['PATH'].partition(':')[0]}:{programs}:{site.env['PATH']}",
                     "REDIS_URL": redis_url or site.redis.url}
        self.run("sh", "-c", self.layout.prepare)

    def run(self, *words: str, stdin: str = "") -> str:
        done = subprocess.run(words, cwd=self.site.folder, env=self.site.env, input=stdin, text=True,
                              capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
        return done.stdout

    def configure(self, toml: str = "", *, handler: dict[str, Any] | None = None, job: dict[str, Any] | None = None,
                  source: dict[str, Any] | None = None, **redis: Any) -> None:
        """Writes the handler `app`, whose jobs are in the group of their tenant. The dictionaries add keys."""
        layout = self.layout
        tables: dict[str, dict[str, Any]] = {
            "app": {"command": layout.worker, "framework": self.framework, "from": layout.queues, **(handler or {})},
            "app.source": {"prefix": layout.source_prefix, **(source or {})},
            f"app.jobs.'{layout.job_class}'": {"group": f"tenant:{{{layout.tenant}}}", **(job or {})},
        }
        self.site.configure(toml + "".join(
            f"\n[handlers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
            for name, keys in tables.items()), **redis)

    def enqueue(self, *lines: dict[str, Any]) -> list[str]:
        return self.run(*self.layout.producer, stdin="".join(json.dumps(line) + "\n" for line in lines)).split()

    def list_key(self, queue: str | None = None) -> str:
        return self.layout.list_prefix + (queue or self.layout.queues[0])

    def start_stock_worker(self) -> subprocess.Popen:
        with (self.site.folder / "stock.log").open("ab") as log:
            return subprocess.Popen(self.layout.worker, cwd=self.site.folder, env=self.site.env,
                                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def task(tenant: object, *, queue: str | None = None, delay: float | None = None, **script: object) -> dict[str, Any]:
    """A line for `Application.enqueue`."""
    options = {key: value for key, value in (("queue", queue), ("delay", delay)) if value is not None}
    return {"tenant": tenant, "script": script, **options}
