"""Warm processes that boot, and handlers that cannot be started."""
import json
import os
import resource
import signal
import sys

import pytest

import libraries
from harness import EXEC, WARM, is_running, wait_until
from harness.site import PROJECT

SERVE = json.loads(WARM.splitlines()[0].split("=", 1)[1])
FAILING = "handler is failing"


def booting(script, name="job"):
    """A warm handler that notes its pid in ./boots, runs the shell script, and then is handler.py."""
    command = ["sh", "-c", f'echo $$ >> boots; {script}; exec "$@"', "sh", *SERVE]
    return f'[handlers.{name}]\ncommand = {json.dumps(command)}\nmode = "warm"\nmax_attempts = 1\n'


GATED = "until [ -e gates/boot ]; do sleep 0.01; done"
OTHER = f"[handlers.other]\n{EXEC}\n"


def boots(site):
    path = site.folder / "boots"
    return list(map(int, path.read_text().split())) if path.exists() else []


def wait_boots(site, count):
    return wait_until(lambda: boots(site), lambda pids: len(pids) >= count)


def untouched(site, id):
    return site.job(id).items() >= {"state": "waiting", "attempts": 0, "interruptions": 0}.items()


def test_nothing_is_claimed_until_the_process_reads_and_other_handlers_go_on(site):
    site.configure(booting(GATED) + OTHER)
    id = site.push()
    site.work("--workers", 1)
    site.overtake("other")
    assert untouched(site, id)
    site.open_gate("boot")
    site.wait_state(id, "succeeded")


def test_a_rate_and_a_timeout_count_from_when_the_process_reads(site):
    site.configure('[groups.api]\nrate_limit = "2/3s"\n'
                   + booting("sleep 3.2") + 'concurrency = 6\nconcurrency_group = "api"\ntimeout = "3s"')
    site.push_many([{}] * 4)
    site.drain("--workers", 1)
    runs = site.runs()
    assert site.status()["jobs"]["succeeded"] == 4
    assert runs[2].started - runs[0].started > 1.5


def test_a_replacement_holds_no_job_while_it_boots(site):
    site.configure("[pool]\nmax_jobs = 2\n" + booting(f"[ $(wc -l < boots) = 1 ] || {GATED}") + OTHER)
    ids = site.push_many([{}] * 4)
    site.work("--workers", 1)
    wait_boots(site, 2)
    site.overtake("other")
    assert [untouched(site, id) for id in ids] == [False, False, True, True]
    site.open_gate("boot")
    site.wait_counts(succeeded=5)


@pytest.mark.parametrize("min_workers", [0, 4])
def test_only_as_many_processes_boot_as_the_jobs_need(site, min_workers):
    site.configure(f"[pool]\nmin_workers = {min_workers}\nmax_workers = 6\n{booting(GATED)}concurrency = 3\n{OTHER}")
    site.push_many([{}] * 3)
    supervisor = site.work()
    wait_boots(site, 1)
    site.overtake("other")
    assert len(boots(site)) == 1 and len(site.pool(supervisor)["workers"]) <= max(min_workers, 2)
    site.push()
    wait_boots(site, 2)
    site.overtake("other")
    assert len(boots(site)) == 2
    site.open_gate("boot")
    site.wait_counts(succeeded=6)


def test_a_process_that_boots_counts_for_memory(site):
    site.configure('[memory]\nlimit = "600MiB"\nheadroom = "32MiB"\n'
                   + booting(GATED) + f'memory = "200MiB"\n{OTHER}memory = "8MiB"')
    site.push_many([{}] * 10)
    site.work("--workers", 4)
    wait_boots(site, 2)
    site.overtake("other")
    assert len(boots(site)) == 2


def test_a_quick_boot_costs_a_job_no_place_in_the_order(site):
    answer = ('read -r line <&3; id=${line#*\\"id\\":\\"}; touch first;'
              'echo "{\\"id\\":\\"${id%%\\"*}\\",\\"ok\\":true}" >&4')
    site.configure(booting(answer) + '[handlers.other]\ncommand = "test -e first"\nmax_attempts = 1')
    site.push_many([{"handler": "other"}, {"priority": 5}])
    site.drain("--workers", 1)
    assert site.status()["jobs"]["succeeded"] == 2


def test_a_shutdown_ends_a_boot_and_blames_nobody(site):
    site.configure(booting(GATED))
    id = site.push()
    supervisor = site.work()
    [pid] = wait_boots(site, 1)
    supervisor.stop()
    assert untouched(site, id) and not is_running(pid) and FAILING not in supervisor.log()


def test_a_process_that_got_no_job_never_sees_a_lone_space(site):
    site.configure(booting(GATED + '; read -r line <&3; touch saw-a-line'))
    id = site.push()
    supervisor = site.work("--log-level", "debug")
    wait_boots(site, 1)
    site.run("cancel", id)
    site.open_gate("boot")
    supervisor.wait_log("warm handler is ready")
    supervisor.stop()
    assert not (site.folder / "saw-a-line").exists()


READ_THE_SPACE = "dd bs=1 count=1 <&3 >/dev/null 2>&1"
BROKEN = {
    "exits": ("echo no such module >&2; exit 1", "", "status 1: no such module"),
    "exits well": ("exit 0", "", "status 0"),
    "says why on stdout": ("echo Fatal error; exit 255", "", "Fatal error"),
    "hangs": ("sleep 600", 'start_timeout = "300ms"', "start_timeout of 300ms"),
    "closes 4": ("exec sleep 600 4>&-", "", "closed descriptor 4"),
    "babbles": ("echo hello >&4; sleep 600", "", "bad reply"),
    "reads the space and exits": (f"{READ_THE_SPACE}; sleep 0.05; exit 7", "", "status 7"),
    "reads the space and hangs": (f"{READ_THE_SPACE}; sleep 600", 'start_timeout = "1500ms"', "first job"),
    "reads the space and times out": (f"{READ_THE_SPACE}; sleep 600", 'timeout = "200ms"', "first job"),
    "outgrows its limit": (f'{sys.executable} -c "import time; x = b\'x\' * 99999999; time.sleep(600)"',
                           'memory_limit = "64MiB"', "memory_limit"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_process_that_never_reads_a_job_costs_none_an_attempt(site, fault):
    script, settings, cause = BROKEN[fault]
    site.configure(booting(script) + f"concurrency = 2\n{settings}\n{OTHER}")
    ids, other = site.push_many([{}] * 3), site.push(handler="other", priority=-5)
    last_line = site.run("work", "--once", "--workers", 2, status=1).stderr.splitlines()[-1]
    assert r'handler \"job\" is failing' in last_line and cause in last_line
    assert all(untouched(site, id) for id in ids) and site.job(other)["state"] == "succeeded"


@pytest.mark.parametrize("mode", ["exec", "warm"])
def test_a_program_that_cannot_be_executed_costs_no_attempt_and_no_rate(site, mode):
    site.write("plain", "#!/bin/sh\n")
    site.write("bare", "echo\n").chmod(0o755)
    site.write("windows", "#!/bin/sh\r\n").chmod(0o755)
    causes = {"no-such-program": "not found on the PATH", "./absent": "No such file", "./plain": "Permission denied",
              "./bare": "#! line", "./windows": "line ending"}
    site.configure(f'[groups.api]\nrate_limit = "1/1h"\n{OTHER}concurrency_group = "api"\n' + "".join(
        f'[handlers."{name}"]\ncommand = ["{name}"]\nmode = "{mode}"\nconcurrency_group = "api"\n' for name in causes))
    ids = site.push_many({"handler": name} for name in causes)
    site.work("--workers", 1)
    for id, (name, cause) in zip(ids, causes.items()):
        message = site.wait_reason(id, "handler_failing")["message"]
        assert name in message and cause in message and site.job(id)["attempts"] == 0
    site.wait_state(site.push(handler="other"), "succeeded")


def test_a_folder_that_is_gone_costs_no_attempt(site):
    site.configure(file="app/queue.toml")
    site.configure()
    supervisor = site.work("--config", "app/queue.toml")
    (site.folder / "app").rename(site.folder / "gone")
    id = site.push()
    assert "cannot enter" in site.wait_reason(id, "handler_failing")["message"]
    (site.folder / "gone").rename(site.folder / "app")
    assert site.wait_state(id, "succeeded")["attempts"] == 1
    supervisor.wait_log("handler starts again")


@pytest.mark.parametrize("handler", [EXEC, WARM], ids=["exec", "warm"])
def test_a_shortage_is_not_the_handlers_fault(site, handler):
    site.configure(f"[handlers.job]\n{handler}\n{OTHER}")
    supervisor = site.work("--workers", 1)
    site.overtake("other")
    worker = wait_until(lambda: site.pool(supervisor)["workers"])[0]["pid"]
    plenty = resource.prlimit(worker, resource.RLIMIT_NOFILE)
    resource.prlimit(worker, resource.RLIMIT_NOFILE, (len(os.listdir(f"/proc/{worker}/fd")), plenty[1]))
    id = site.push()
    assert "Too many open files" in site.wait_reason(id, "memory")["message"]
    resource.prlimit(worker, resource.RLIMIT_NOFILE, plenty)
    assert site.wait_state(id, "succeeded")["attempts"] == 1 and FAILING not in supervisor.log()


def test_an_exec_job_that_starts_and_exits_127_is_an_ordinary_failure(site):
    site.configure('[handlers.job]\ncommand = "no-such-program"\nmax_attempts = 1')
    id = site.push()
    site.drain()
    assert site.job(id)["state"] == "dead" and "status 127" in site.job(id)["error"]


@pytest.mark.parametrize("min_workers", [0, 3])
def test_trials_go_one_at_a_time_until_one_works_and_the_cause_is_logged_once(site, min_workers):
    site.configure(f'[pool]\nmin_workers = {min_workers}\nmax_workers = 3\nidle_grace = "100ms"\n'
                   + booting("[ -e fixed ] || { echo broken $$ >&2; exit 1; }"))
    ids = site.push_many([{}] * 20)
    supervisor = site.work()
    assert "broken" in site.wait_reason(ids[-1], "handler_failing")["message"]
    first_round = len(boots(site))
    trial = wait_boots(site, first_round + 1)[-1]
    wait_until(lambda: f"broken {trial}" in site.json("why", ids[-1])["message"])
    assert len(boots(site)) == first_round + 1
    site.write("fixed")
    site.wait_counts(succeeded=20)
    assert supervisor.log().count(FAILING) == 1 and f"broken {trial}" not in supervisor.log()


def test_a_reload_brings_a_trial_at_once_even_past_one_that_hangs(site):
    site.configure(booting("[ -e fixed ] || { [ $(wc -l < boots) = 1 ] && exit 1; sleep 600; }"))
    id = site.push()
    supervisor = site.work("--workers", 2)
    hanging = wait_boots(site, 2)[-1]
    site.write("fixed")
    supervisor.signal(signal.SIGHUP)
    site.wait_state(id, "succeeded")
    assert not is_running(hanging)


def test_a_process_from_before_a_broken_deploy_goes_on(site):
    site.configure(booting("[ ! -e broken ] || exit 1"))
    site.work("--workers", 3)
    site.push({"gate": "go"})
    site.wait_runs(1)
    site.write("broken")
    site.wait_reason(site.push(), "handler_failing")
    site.open_gate("go")
    site.wait_counts(succeeded=2)
    for _ in range(3):
        site.wait_state(site.push(), "succeeded")


def test_a_pool_on_which_the_handler_works_is_not_affected(site):
    site.configure(booting('[ -z "$BROKEN" ] || exit 1'))
    site.work("--workers", 1, env={"BROKEN": "1"})
    site.wait_reason(site.push_many([{}] * 10)[0], "handler_failing")
    assert FAILING not in site.drain().stderr
    assert site.status()["jobs"]["succeeded"] == 10


def test_a_failing_handler_holds_no_reservation(site):
    shared = 'concurrency_group = "api"\n'
    site.configure(f'[groups.api]\ncost_budget = 4\n{booting("exit 1")}{shared}cost_units = 4\n{OTHER}{shared}')
    site.work("--workers", 3)
    site.wait_reason(site.push(), "handler_failing")
    site.push_many([{"handler": "other", "payload": {"gate": "never"}}] * 2)
    site.wait_runs(2)


def test_once_ends_when_two_handlers_both_hang_at_boot(site):
    site.configure("".join(booting("sleep 600", name) + 'start_timeout = "300ms"\n' for name in ("job", "other")))
    ids = [site.push(), site.push(handler="other")]
    said = site.run("work", "--once", "--workers", 1, status=1).stderr
    assert all(rf'handler \"{name}\" is failing, so its jobs still wait' in said for name in ("job", "other"))
    assert all(untouched(site, id) for id in ids)


def test_once_exits_well_if_a_failing_handler_has_no_job_left(site):
    site.configure(booting("exit 1") + OTHER)
    id, _ = site.push(), site.push({"gate": "go"}, "other")
    supervisor = site.start("work", "--once")
    site.wait_reason(id, "handler_failing")
    site.run("cancel", id)
    site.open_gate("go")
    assert supervisor.wait() == 0


def test_a_process_that_reads_at_once_and_crashes_later_in_its_start_up_stops_getting_jobs(site):
    site.configure(booting("cat <&3 >/dev/null 2>&1 & sleep 0.8; kill $!; echo no database >&2; exit 1"))
    site.push_many([{}] * 10)
    assert "no database" in site.run("work", "--once", "--workers", 1, status=1).stderr.splitlines()[-1]
    assert site.status()["jobs"]["dead"] == 1


def test_npm_start_is_named_as_the_cause_with_its_remedy(site):
    libraries.provide(site)
    handler = site.write("words.mjs", (PROJECT / "examples/handlers/words.mjs").read_text())
    site.write("package.json", json.dumps({"scripts": {"start": f"node {handler}"}}))
    site.env |= {"npm_config_update_notifier": "false", "npm_config_cache": os.fspath(site.folder / "npm")}
    site.configure('[handlers.job]\ncommand = ["npm", "start"]\nmode = "warm"\nstart_timeout = "5s"')
    id = site.push({"text": "a b"})
    said = site.run("work", "--once", status=1).stderr.splitlines()[-1]
    assert "`npm start`" in said and "descriptors 3 and 4" in said and "node worker.js" in said
    assert untouched(site, id)


def test_boots_wait_for_cpu_and_go_on_once_there_is_some(site):
    site.configure(f"[pool]\nmin_workers = 8\n{booting(GATED)}{OTHER}")
    site.push_many([{"payload": {"gate": "go"}}] * 7)
    site.start("work", under=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    wait_boots(site, 4)
    site.overtake("other")
    assert len(boots(site)) == 4
    site.open_gate("boot")
    site.wait_runs(7)


def test_the_cause_of_a_failed_start_is_shown_ahead_of_a_long_stack_trace(site):
    trace = "echo KeyError: DATABASE_URL; seq 500 | sed 's/.*/#& boot.php(7): load()/'; exit 1"
    site.configure(booting(trace))
    id = site.push()
    site.work("--workers", 1)
    assert "KeyError: DATABASE_URL" in site.wait_reason(id, "handler_failing")["message"]
