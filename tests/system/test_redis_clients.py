"""The producers in examples/push, on a new Redis and inside a handler."""
import json
import subprocess
import sys

import pytest

import libraries
from harness.site import PROJECT

EXAMPLES = PROJECT / "examples/push"
CLIENTS = {"python": [sys.executable, f"{EXAMPLES}/push.py"], "node": ["node", f"{EXAMPLES}/push.cjs"],
           "php": ["php", f"{EXAMPLES}/push.php"]}


@pytest.fixture(autouse=True)
def with_libraries(site):
    libraries.provide(site)


@pytest.mark.parametrize("language", CLIENTS)
def test_a_client_names_the_remedy_for_a_redis_without_the_functions(site, language):
    done = subprocess.run(CLIENTS[language], env=site.env | {"QUEUE_REDIS_URL": site.redis.url},
                          capture_output=True, text=True, check=False)
    assert done.returncode != 0 and "Run `queue status`" in done.stdout + done.stderr


def test_every_client_reaches_the_private_store_from_a_handler(site):
    site.configure("".join(f"[handlers.in-{language}]\ncommand = {json.dumps(command)}\nmax_attempts = 1\n"
                           for language, command in CLIENTS.items()), private=True, state_dir="a b#?%")
    ids = site.push_many({"handler": f"in-{language}"} for language in CLIENTS)
    site.run("work", "--once")
    (waiting,) = site.json("jobs", "--state", "waiting")  # they all use one unique key
    assert [site.job(id)["result"] for id in ids] == [waiting["id"] + "\n"] * 3
