"""What the tests of faults share."""
from pathlib import Path

import pytest

from harness import EXEC, WARM, wait_until
from harness.signals import OWN_PIDS, may_have_own_pids

MODES = pytest.mark.parametrize("mode", [EXEC, WARM], ids=["exec", "warm"])


def handler(mode=EXEC, **settings):
    """With one attempt, so that an interruption which used one would show as a dead job."""
    lines = [f"{key} = {value}" for key, value in ({"max_attempts": 1} | settings).items()]
    return "\n".join(["[handlers.job]", mode, *lines])


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])


def work_elsewhere(site, *flags):
    """A supervisor that cannot see this host's processes, nor be seen."""
    if not may_have_own_pids():
        pytest.skip("this user may not make a PID namespace")
    return site.start("work", *flags, under=OWN_PIDS)


def outcome(site, id):
    job = site.wait_state(id, "succeeded")
    return job["attempts"], job["interruptions"]


def wait_all_done(site, count):
    """Each has been counted once, and nothing is left in use."""
    site.wait_counts(succeeded=count, waiting=0, delayed=0, running=0, dead=0)
    wait_until(lambda: site.redis.call("EXISTS", "{queue}:running") == 0)
    status = site.status()
    assert not any(account["running"] or account["cost_units"]
                   for kind in ("queues", "groups") for account in status[kind].values())
