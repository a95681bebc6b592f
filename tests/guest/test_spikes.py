"""Jobs that take much memory at once, in a 400 MiB cgroup that is plain or delegated."""
# guest: --cgroup v2
# guest: --cgroup v1
import os

import pytest
import spikes
from cgroup import IS_V2, MIB, Cgroup
from harness import EXEC, wait_until

LIMIT = 400
only_v2 = pytest.mark.skipif(not IS_V2, reason="v1 has no delegation")


@pytest.fixture
def container(site):
    container = Cgroup(site.folder.name)
    container.limit(LIMIT)
    return container


@pytest.fixture
def queue(site):
    return lambda *words, stdin="": site.run(*words, stdin=stdin).stdout


def start(site, container, *flags):
    supervisor = site.start("work", *flags, under=container.enter)
    wait_until(lambda: site.pool(supervisor))
    return supervisor


def children(container):
    return sorted(path.name for path in container.folder.iterdir() if path.is_dir())


@pytest.mark.parametrize("delegated", [False, pytest.param(True, marks=only_v2)], ids=["plain", "delegated"])
def test_large_jobs_after_small_ones_meet_no_oom_kill(site, container, queue, show, delegated):
    if delegated:
        os.setxattr(container.folder, "user.delegate", b"1")
    site.configure(spikes.handlers(site.folder))
    supervisor = start(site, container, "--workers", 16)
    assert children(container) == (["supervisor", "workers"] if delegated else [])
    jobs = spikes.small_then_large(queue, site.folder)
    pool = site.pool(supervisor)
    show(oom_kills=container.oom_kills(), shed=sum(job["interruptions"] for job in jobs),
         stopped=pool["memory_events"]["stopped"])
    assert (container.oom_kills(), pool["memory_throttles"]) == (0, delegated)
    assert [(job["state"], job["attempts"]) for job in jobs] == [("succeeded", 1)] * 16
    supervisor.stop()
    assert children(container) == []
    container.run("true")  # a cgroup that still gave controllers to children would take no process


def test_large_payloads_meet_no_oom_kill(site, container, queue, show):
    container.limit(150)
    site.configure(spikes.handlers(site.folder))
    for _ in range(12):
        queue("push", "sink", "-", stdin=b"x" * (15 * MIB))
    start(site, container, "--workers", 12)
    counts = spikes.wait_drained(queue)
    show(oom_kills=container.oom_kills())
    assert (container.oom_kills(), counts["succeeded"]) == (0, 12)


@pytest.mark.parametrize("mib", [25, 80])
def test_alike_jobs_with_no_profile_come_to_fill_the_cgroup(site, container, show, mib):
    hold = f"$seconds = <STDIN>; vec($held, {mib} << 20, 8) = 1; sleep $seconds"
    site.configure(f'[handlers.job]\ncommand = ["perl", "-e", "{hold}"]')
    # The later jobs stay, since one emulated CPU could not refill the memory as fast as short ones free it.
    site.push_many([{"payload": 2}] * 4 + [{"payload": 600}] * 30)
    start(site, container)
    wait_until(container.anonymous_mib, lambda held: held >= 0.75 * LIMIT)
    wait_until(lambda: site.status()["supervisors"][0]["holds"].get("job", {}).get("reason") == "memory")
    site.wait_heartbeats()
    show(oom_kills=container.oom_kills(), full=f"{container.anonymous_mib() / LIMIT:.0%}")
    assert (container.oom_kills(), sum(job["interruptions"] for job in site.json("jobs"))) == (0, 0)


def test_a_kill_by_the_kernel_is_named_and_uses_an_attempt_only_of_a_job_that_was_alone(site, container, show):
    site.configure(f"[memory]\naware = false\n[handlers.job]\n{EXEC}\nmax_attempts = 1")
    start(site, container, "--workers", 2)
    alone = site.wait_state(site.push({"hold_mib": 2 * LIMIT}), "dead")
    assert "OOM killer" in alone["error"] and alone["interruptions"] == 0
    assert "signal 9" in site.wait_state(site.push({"signal": 9}), "dead")["error"]

    site.push({"gate": "never"})
    site.wait_counts(running=1)
    in_company = site.wait_state(site.push({"hold_mib": 2 * LIMIT}), "dead")
    show(oom_kills=container.oom_kills(), error=repr(alone["error"]))
    assert (in_company["attempts"], in_company["interruptions"]) == (1, 1)
    wait_until(lambda: site.run("status").stdout, lambda text: "OOM killer has ended" in text)
