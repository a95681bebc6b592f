"""A trace context follows the work."""
import json
import sys

import pytest
from redis import ResponseError

from harness import Site

TRACE = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
OTHER = TRACE.replace("-01", "-11")
MIRROR = """
import json, os
for line in open(3):
    job = json.loads(line)
    result = [job.get("traceparent"), os.environ.get("TRACEPARENT")]
    os.write(4, json.dumps({"id": job["id"], "ok": True, "result": result}).encode() + b"\\n")
"""
HANDLERS = f"""
[handlers.job]
command = 'printf %s "$TRACEPARENT"'
[handlers.warm]
command = {json.dumps([sys.executable, "-c", MIRROR])}
mode = "warm"
"""


def test_a_handler_gets_its_jobs_context_and_never_the_pools(site: Site) -> None:
    site.configure(HANDLERS)
    site.work(env={"TRACEPARENT": OTHER})

    def result(*words: str, inherited: str = "") -> str:
        return site.run("push", *words, "--wait", env={"TRACEPARENT": inherited}).stdout

    assert result("job", inherited=TRACE) == result("job", "--traceparent", TRACE, inherited=OTHER) == TRACE
    assert result("job") == result("job", inherited="junk") == result("job", "--traceparent", "", inherited=TRACE) == ""
    assert json.loads(result("warm", inherited=TRACE)) == [TRACE, None]
    assert json.loads(result("warm")) == [None, None]
    for id in (site.push(traceparent=TRACE), site.redis.fcall("queue_push", "job", "", "traceparent", TRACE)):
        assert site.wait_state(id, "succeeded")["result"] == site.job(id)["traceparent"] == TRACE


def test_it_passes_on_to_jobs_runs_children_and_those_that_tell_of_a_failure(site: Site) -> None:
    site.configure(HANDLERS + """
[handlers.parent]
command = '''queue push job; queue workflow start outer '{"items":[{}]}'; exit 65'''
on_dead = "job"
[handlers.step]
command = "exit 65"
[workflows.outer]
on_failure = "job"
steps = [{ name = "children", start_workflows = "items", workflow = "inner" }]
[workflows.inner]
steps = [{ name = "step", handler = "step" }]
""")
    site.push(handler="parent", traceparent=TRACE)
    site.work()
    site.wait_counts(succeeded=3, dead=2)
    assert [job["traceparent"] for job in site.json("jobs")] == [TRACE] * 5


def test_the_command_line_and_the_store_take_the_same_contexts(site: Site) -> None:
    site.configure()
    later = "cc" + TRACE[2:]
    for good in (later, later + "-more"):
        assert site.job(site.push(traceparent=good))["traceparent"] == good
        assert site.job(site.redis.fcall("queue_push", "job", "", "traceparent", good))["traceparent"] == good
    for bad in ("junk", TRACE.upper(), TRACE + "-more", TRACE + "0", TRACE[:-1], "ff" + TRACE[2:], later + "x",
                later + "-a b", later + "-" + "x" * 256, f"00-{'0' * 32}{TRACE[35:]}", f"{TRACE[:36]}{'0' * 16}-01"):
        assert "W3C trace context" in site.run("push", "job", "--traceparent", bad, status=2).stderr
        with pytest.raises(ResponseError, match="^QUEUE_INPUT.*W3C trace context"):
            site.redis.fcall("queue_push", "job", "", "traceparent", bad)
