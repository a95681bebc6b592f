"""A supervisor with --listen, as its HTTP clients see it."""
import contextlib
import http.client
import json
import re
from functools import cached_property
from typing import Any

from harness import Site, wait_until
from harness.waiting import PATIENCE


class Served:
    def __init__(self, site: Site, *flags: object, listen: str = "0", env: dict[str, str] | None = None) -> None:
        self.site = site
        self.supervisor = site.start("work", "--listen", listen, *flags, env=env)
        found: Any = wait_until(lambda: re.search(r"listening url=http://\S+:(\d+)", self.supervisor.log()))
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.wait_status("/readyz", 200)

    @cached_property
    def sign_in(self) -> Any:
        """Its entry in `queue dashboard`."""
        return next(each for each in self.site.json("dashboard") if each["url"].startswith(f"{self.url}/"))

    def api(self, path: str, status: int = 200, **posted: str) -> Any:
        """With keywords it is a POST."""
        headers = {"Authorization": f"Bearer {self.sign_in['token']}", "Content-Type": "application/json"}
        response, body = self.request(f"/api/{path}", "POST" if posted else "GET",
                                      json.dumps(posted) if posted else None, **headers)
        assert response.status == status, body
        return json.loads(body)

    def request(self, path: str, method: str = "GET", body: str | None = None,
                **headers: str) -> tuple[http.client.HTTPResponse, str]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, headers=headers)
            response = connection.getresponse()
            return response, response.read().decode()

    def status(self, path: str, **headers: str) -> int:
        return self.request(path, "GET", None, **headers)[0].status

    def wait_status(self, path: str, status: int) -> None:
        wait_until(lambda: self.status(path), lambda seen: seen == status)

    def metrics(self) -> dict[str, float]:
        """By the name and labels as they are written, less the prefix queue_."""
        lines = (line.rpartition(" ") for line in self.request("/metrics")[1].splitlines() if line[0] != "#")
        return {name.removeprefix("queue_"): float(value) for name, _, value in lines}

    def wait_metrics(self, expected: dict[str, float]) -> dict[str, float]:
        wait_until(lambda: expected.items() - self.metrics().items(), lambda missing: not missing)
        return self.metrics()
