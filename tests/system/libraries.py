"""The libraries in clients/, for programs that a test starts, and behind one face for the test itself."""
import asyncio
import json
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import datetime, timedelta
from typing import Any

import queue_client
import redis
import redis.asyncio

from harness.site import PROJECT, Site

PROGRAMS = PROJECT / "tests/system/clients"
DEBIAN_MODULES = "/usr/share/nodejs"  # Debian's Node looks there by itself, and other builds do not
PINNED_MODULES = PROJECT / "scripts/js/node_modules"


def provide(site: Site) -> None:
    """Lets programs in the site's folder import the libraries, and Debian's node-redis."""
    modules = site.folder / "node_modules"
    modules.mkdir()
    (modules / "queue-client").symlink_to(PROJECT / "clients/node")
    site.env |= {"PYTHONPATH": str(PROJECT / "clients/python"), "NODE_PATH": f"{modules}:{DEBIAN_MODULES}"}


class Raised(Exception):
    """What either library raised: `kind` is its class, and `details` its attributes."""

    def __init__(self, kind: str, message: str, details: dict[str, Any]) -> None:
        super().__init__(f"{kind}: {message}")
        self.details = details


class Library:
    """Has the Python client's methods, whichever client is behind it. Records come as dicts."""

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments, **options: self.call(method, *arguments, **options)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError


def _from_python(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    return {"class" if name == "job_class" else name: each for name, each in vars(value).items()}


class PythonLibrary(Library):
    def __init__(self, client: Any) -> None:
        self.client = client
        self.runner = asyncio.Runner()

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            value = getattr(self.client, method)(*arguments, **options)
            value = self.runner.run(value) if asyncio.iscoroutine(value) else value
        except queue_client.QueueError as error:
            details = {name: _from_python(each) for name, each in vars(error).items()}
            raise Raised(type(error).__name__, str(error), details | {"cause": type(error.__cause__).__name__})
        return _from_python(value)

    def close(self) -> None:
        if isinstance(self.client, queue_client.AsyncClient):
            self.runner.run(self.client.redis.connection_pool.disconnect())
        self.runner.close()


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def _for_node(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, datetime):
        return {"iso": value.isoformat()}
    if isinstance(value, timedelta):
        return value.total_seconds()
    return {_camel(name): each for name, each in vars(value).items()}


def _from_node(fields: dict[str, Any]) -> Any:
    if fields.get("type") == "Buffer":
        return bytes(fields["data"])
    assert not any("_" in name for name in fields), fields
    return {re.sub("(?=[A-Z])", "_", name).lower(): each for name, each in fields.items()}


class NodeLibrary(Library):
    def __init__(self, package: str, modules: object, url: str, namespace: str) -> None:
        self.process = subprocess.Popen(["node", PROGRAMS / "remote.mjs", package, url, namespace],
                                        env=os.environ | {"NODE_PATH": str(modules)},
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        last = [{_camel(name): value for name, value in options.items()}] if options else []
        print(json.dumps([_camel(method), *arguments, *last], default=_for_node), file=self.process.stdin, flush=True)
        outcome = json.loads(self.process.stdout.readline(), object_hook=_from_node)
        if error := outcome.get("error"):
            raise Raised(error["name"], error["message"], error)
        return outcome["value"]

    def close(self) -> None:
        self.process.communicate()


def _pinned(package: str, url: str, namespace: str) -> NodeLibrary:
    assert (PINNED_MODULES / package).exists(), "run `npm ci --prefix scripts/js`, as ./dev test does"
    return NodeLibrary(package, PINNED_MODULES, url, namespace)


CLIENTS: dict[str, Callable[[str, str], Library]] = {
    "redis-py": lambda url, namespace: PythonLibrary(
        queue_client.Client(redis.Redis.from_url(url, decode_responses=True), namespace=namespace)),
    "redis-py-asyncio": lambda url, namespace: PythonLibrary(queue_client.AsyncClient(
        redis.asyncio.Redis.from_url(url, decode_responses=True, encoding_errors="surrogateescape"),
        namespace=namespace)),
    "node-redis-4": lambda url, namespace: NodeLibrary("redis", DEBIAN_MODULES, url, namespace),
    "node-redis": lambda url, namespace: _pinned("redis", url, namespace),
    "ioredis": lambda url, namespace: _pinned("ioredis", url, namespace),
}
