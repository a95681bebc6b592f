"""status, probe and sizing."""
import json
import signal

from harness import wait_until

LIMITS = """
    [queues.providers]
    cost_budget = 20
    [groups.openai]
    concurrency_limit = 2
"""


def small_host(site):
    site.write("host/proc/meminfo", "MemTotal: 1048576 kB\nMemAvailable: 524288 kB\n")
    return ["--root", "host"]


def test_one_long_lane_does_not_inflate_claimable(site, redis):
    site.push_many([{"group": "long"}] * 500 + [{"group": f"tenant:{n}"} for n in range(100)])
    assert site.status()["queues"]["default"]["claimable"] == 600


def test_status_of_an_empty_store(site, redis):
    status = site.status()
    assert status["jobs"] == dict.fromkeys(
        ["waiting", "delayed", "running", "succeeded", "failed", "dead", "cancelled"], 0)
    assert (status["queues"], status["groups"], status["supervisors"]) == ({}, {}, [])
    assert "No supervisor" in site.run("status").stdout


def test_status_shows_limits_in_use(site):
    site.configure(LIMITS)
    supervisor = site.work("--workers", 3)
    site.push_many([{"queue": "providers", "group": "openai", "cost": 5, "payload": {"gate": "go"}}] * 3)
    site.wait_runs(2)
    status = site.status()
    assert {"waiting": 1, "claimable": 0, "running": 2, "cost_units": 10, "cost_budget": 20,
            "paused": False}.items() <= status["queues"]["providers"].items()
    assert {"waiting": 1, "running": 2, "concurrency_limit": 2, "cost_units": 10,
            "cost_budget": None}.items() <= status["groups"]["openai"].items()
    wait_until(lambda: sorted(worker["running"] for worker in site.pool(supervisor)["workers"]),
               lambda running: running == [0, 1, 1])
    shown = site.run("status").stdout
    assert "█████░░░░░ 10/20" in shown and "██████████ 2/2" in shown


def test_status_lists_the_busiest_groups_and_any_one_on_request(site, redis):
    site.push_many([{"group": f"busy{n}"} for n in range(100)] * 2 + [{"group": "quiet"}])
    assert set(site.status()["groups"]) == {f"busy{n}" for n in range(100)}
    assert [group["waiting"] for group in site.json("status", "--group", "quiet")["groups"].values()] == [1]


def test_status_says_where_supervisors_disagree(site):
    site.configure(LIMITS)
    site.configure(LIMITS.replace("20", "30"), file="newer.toml")
    site.work("--workers", 1)
    assert "disagree" not in site.run("status").stdout
    site.work("--workers", 1, "--config", "newer.toml")
    assert "disagree" in site.run("status").stdout


def test_watch_keeps_reporting(site, redis):
    watcher = site.start("status", "--watch", "--json")
    wait_until(watcher.stdout)
    site.push()
    wait_until(lambda: json.loads(watcher.stdout().split("\n")[-2])["jobs"]["waiting"])
    watcher.signal(signal.SIGINT)
    assert watcher.wait() == 0


def test_colour_is_for_terminals_that_want_it(site):
    assert "\x1b[" in site.on_terminal("probe")
    assert "\x1b[" not in site.on_terminal("probe", env={"NO_COLOR": "1"}) + site.run("probe").stdout


def test_columns_stay_aligned_beside_wide_characters(site, redis):
    site.push_many([{"queue": "日本語"}, {"queue": "abcdef"}])
    rows = {row[:3]: row for row in site.run("status").stdout.splitlines()}
    assert rows["日本語"][3:] == rows["abc"][6:]


def test_probe_reads_another_root(site):
    seen = site.json("probe", *small_host(site))
    assert (seen["source"], seen["limit_bytes"], seen["available_bytes"]) == ("meminfo", 1 << 30, 1 << 29)
    assert site.json("probe", "--root", ".")["limit_bytes"] is None


def test_sizing_names_its_constraint(site):
    site.configure('[pool]\nworker_memory = "200MiB"', private=True)
    assert {"value": 2, "constraint": "ram"}.items() <= site.json("sizing", *small_host(site))["max_workers"].items()


def test_sizing_shows_running_supervisors_beside_the_file(site):
    site.configure("[pool]\nmax_workers = 7")
    supervisor = site.work("--max-workers", 3)
    sizing = site.json("sizing")
    assert (sizing["max_workers"]["value"], sizing["max_workers"]["constraint"]) == (7, "manual")
    assert [(each["pid"], each["max_workers"]) for each in sizing["supervisors"]] == [(supervisor.pid, 3)]


def test_sizing_works_without_a_store(site, redis):
    redis.kill()
    assert site.json("sizing")["max_workers"]["value"] >= 1


def test_sizing_calc(site):
    load = ["sizing", "calc", "--cores", 8, "--service", "20ms", "--wait", "80ms"]
    assert site.json(*load, "--utilization", "80%", "--rate", 300) == {
        "workers": 32, "needed": 30, "max_rate": 320, "covers": True, "warnings": []}
    assert site.json(*load)["needed"] is None
    assert "80%" in site.run(*load, "--utilization", 0.95).stderr
    site.run(*load, "--utilization", 80, status=2)
