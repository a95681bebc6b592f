"""The handlers and clients in examples/, as they stand."""
import json
import shutil
import subprocess
import sys
import tomllib

import pytest

import libraries
from harness.site import PROJECT

CLIENTS = {"python": [sys.executable, "push.py"], "node": ["node", "push.cjs"], "php": ["php", "push.php"]}


@pytest.fixture
def examples(site):
    shutil.copytree(PROJECT / "examples/handlers", site.folder, dirs_exist_ok=True)
    libraries.provide(site)
    site.env |= {"QUEUE_REDIS_URL": site.redis.url}


@pytest.mark.parametrize("handler", ["python", "asyncio", "node", "php", "cpp"])
def test_a_handler_answers_reports_an_error_and_exits_at_end_of_file(site, examples, handler):
    if handler == "cpp":
        subprocess.run("g++ -std=c++20 -o words words.cpp -lboost_json".split(), cwd=site.folder, check=True)
    texts = {"": 0, "één\n\"two\" \u4e09": 3, "word " * 100_000: 100_000}
    bad, *good = site.push_many({"handler": handler, "payload": payload}
                                for payload in [{"no": "text"}, *({"text": text} for text in texts)])
    log = site.drain("--workers", 1, "--log-level", "debug").stderr
    assert [json.loads(site.job(id)["result"]) for id in good] == [{"words": count} for count in texts.values()]
    assert site.job(bad)["error"] and not site.job(bad)["error"].startswith("the handler")
    assert log.count("warm handler started") == 1

    # The worker would end one that ignored the end of file, so this is seen without it.
    words = tomllib.loads((site.folder / "queue.toml").read_text())["handlers"][handler]["command"]
    subprocess.run(["sh", "-c", 'exec "$@" 3<&0 4>&1', "sh", *words], input=b"", stdout=subprocess.PIPE,
                   cwd=site.folder, env=site.env, check=True, timeout=30)


@pytest.mark.parametrize("handler", ["asyncio", "node"])
def test_a_concurrent_handler_answers_while_other_jobs_wait(site, examples, handler):
    site.push_many([{"handler": handler, "payload": {"text": "", "wait": 600}}] * 20)
    quick = site.push({"text": "a b"}, handler)
    site.work("--workers", 1)
    assert json.loads(site.wait_state(quick, "succeeded")["result"]) == {"words": 2}
    site.overtake(handler, payload={"text": ""})
    assert site.status()["jobs"]["running"] == 20


@pytest.mark.parametrize("language", CLIENTS)
def test_a_client_pushes_a_job_once_however_often_it_calls(site, examples, language):
    site.status()
    first, again = (subprocess.check_output(CLIENTS[language], cwd=PROJECT / "examples/push", env=site.env, text=True)
                    for _ in range(2))
    assert first == again
    assert site.status()["groups"]["tenant:acme"]["waiting"] == 1
    site.drain()
    assert json.loads(site.job(first.strip())["result"]) == {"words": 3}
