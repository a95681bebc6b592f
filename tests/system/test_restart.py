"""`queue restart` brings new code into warm processes."""
import signal

from harness import WARM, Site, is_running, wait_until_gone

CONFIG = f"[handlers.a]\n{WARM}\nconcurrency = 4\n[handlers.b]\n{WARM}\n"


def pid_of(site: Site, id: str) -> int:
    site.wait_state(id, "succeeded")
    (run,) = [run for run in site.runs() if run.id == id]
    return run.pid


def test_a_busy_process_finishes_its_job_and_gets_no_other(site: Site) -> None:
    site.configure(CONFIG)
    site.work("--workers", 1)
    spared = pid_of(site, site.push(handler="b"))
    busy = site.push({"gate": "go"}, handler="a")
    old = site.wait_runs(2)[1].pid
    assert site.json("restart", "--handler", "a") == {"handler": "a", "pools": 1}
    new = pid_of(site, site.push(handler="a"))
    assert new != old and is_running(old)
    site.open_gate("go")
    assert pid_of(site, busy) == old and site.job(busy)["interruptions"] == 0
    wait_until_gone([old])
    assert (pid_of(site, site.push(handler="a")), pid_of(site, site.push(handler="b"))) == (new, spared)


def test_idle_processes_go_in_every_pool_and_one_that_was_frozen_runs_no_old_code(site: Site) -> None:
    site.configure(CONFIG)
    pools = [site.work("--workers", 1, "--queue", queue) for queue in "xy"]
    old = [pid_of(site, site.push(handler=handler, queue=queue)) for queue in "xy" for handler in "ab"]
    pools[1].signal(signal.SIGSTOP)
    assert site.json("restart") == {"handler": None, "pools": 2}
    later = site.push(handler="a", queue="y")
    pools[1].signal(signal.SIGCONT)
    assert pid_of(site, later) not in old
    wait_until_gone(old)


def test_a_pool_that_starts_later_keeps_its_processes(site: Site) -> None:
    site.configure(CONFIG)
    assert "No pool is running" in site.run("restart").stdout
    site.run("restart", "--handler", "b")
    ids = site.push_many([{"handler": "b"}] * 3)
    site.drain("--workers", 1)
    assert len({pid_of(site, id) for id in ids}) == 1


def test_only_a_warm_handler_can_be_named(site: Site) -> None:
    site.configure(CONFIG)
    assert "no pool has a handler" in site.run("restart", "--handler", "c", status=2).stderr
    assert "is not warm" in site.run("restart", "--handler", "job", status=2).stderr
