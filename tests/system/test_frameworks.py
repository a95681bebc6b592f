"""What holds for an application in any of the frameworks, with its real worker."""
import pytest
from applications import FRAMEWORKS, Application, task
from harness import RedisServer, peak_concurrency, wait_until
from harness.signals import freeze, kill_at_once

BOOT = 90  # seconds; several interpreters may be starting on a busy machine


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return request.param


def wait_runs(site, count):
    return wait_until(site.runs, lambda runs: len(runs) >= count, timeout=BOOT)


def wait_counts(site, **counts):
    wait_until(lambda: site.status()["jobs"], lambda jobs: counts.items() <= jobs.items(), timeout=BOOT)


def test_a_mix_runs_within_its_limits_and_failures_stay_the_frameworks(site, framework):
    source = RedisServer(site.folder / "source")
    app = Application(site, framework, source.url)
    app.configure('[groups."tenant:*"]\nconcurrency_limit = 1\n[groups.provider]\ncost_budget = 10',
                  job={"concurrency_group": "provider", "cost_units": 5}, source={"url": source.url})
    odd = {"number": 2**63 - 1, "text": 'Größe "東京"\\/\n\u2028\0', "others": [0.1, None, "007"]}
    large = app.enqueue(*[task("large", tag="large", gate="go")] * 6)
    small, failing, delayed = app.enqueue(task("small", tag=odd, queue=app.layout.queues[1]),
                                          task("failing", fail=True), task("large", tag="large", delay=1))
    site.work("--workers", 3)
    own = site.push()

    wait_counts(site, succeeded=2, failed=2, running=1, waiting=6)
    site.open_gate("go")
    wait_counts(site, succeeded=9, failed=2, running=0, waiting=0, delayed=0, dead=0)
    runs = [run for run in site.runs() if run.id != own]
    assert sorted(run.id for run in runs) == sorted([*large, small, failing, failing, delayed])
    assert [run.id for run in runs if run.id in large] == large
    assert peak_concurrency(run for run in runs if run.tag == "large") == 1 and peak_concurrency(runs) <= 2
    assert [run.tag for run in runs if run.id == small] == [odd]
    assert [run.attempt for run in runs if run.id == failing] == [1, 2]
    assert all(job["error"] and job["class"] == app.layout.job_class for job in site.json("jobs", "--state", "failed"))


def test_neither_a_kill_nor_a_shutdown_loses_a_job_or_uses_an_attempt(site, framework):
    app = Application(site, framework)
    app.configure('[pool]\nshutdown_grace = "0s"')
    ids = app.enqueue(task("a", gate="go"), task("b"))
    killed = site.work("--workers", 1)
    wait_runs(site, 1)
    kill_at_once(freeze(killed))
    killed.wait()
    stopped = site.work("--workers", 1)
    wait_until(site.runs, lambda runs: [run.id for run in runs].count(ids[0]) == 2, timeout=BOOT)
    stopped.stop()

    site.open_gate("go")
    site.run("eject", "app")
    app.start_stock_worker()
    ended = wait_until(lambda: [run for run in site.runs() if run.ended < float("inf")], lambda runs: len(runs) == 2,
                       timeout=BOOT)
    assert sorted(run.id for run in ended) == sorted(ids) and {run.attempt for run in site.runs()} == {1}
    assert site.redis.client.llen(app.list_key()) == 0


def test_a_stock_worker_may_run_beside_a_pool(site, framework):
    app = Application(site, framework)
    app.configure()
    stock = app.start_stock_worker()
    ids = app.enqueue(task("a", gate="go"))
    wait_runs(site, 1)
    site.work("--workers", 1)
    ids += app.enqueue(*[task("a")] * 20)
    wait_runs(site, 10)
    site.open_gate("go")
    ids += app.enqueue(*[task(tenant) for tenant in range(100)])
    wait_runs(site, len(ids))
    wait_counts(site, waiting=0, running=0)
    stock.kill()
    assert sorted(run.id for run in site.runs()) == sorted(ids)


def test_an_application_that_cannot_boot_loses_no_job(site, framework):
    app = Application(site, framework)
    app.configure(handler={"command": ["sh", "-c", '[ -e mended ] || { echo no database >&2; exit 1; }; "$@"', "sh",
                                       *app.layout.worker]})
    ids = app.enqueue(task("a"), task("b"))
    assert "no database" in site.run("work", "--once", status=1).stderr
    site.write("mended")
    site.drain("--workers", 1)
    assert [(run.id, run.attempt) for run in site.runs()] == [(id, 1) for id in ids]


@pytest.mark.parametrize("loss", ["replaced", "cleared", "ignored"])
def test_a_worker_that_a_wrapper_starts_without_the_shim_is_ended_and_the_cause_named(site, framework, loss):
    variable, flag = {"sidekiq": ("RUBYOPT", "ruby --disable=rubyopt"), "celery": ("PYTHONPATH", "python3 -E"),
                      "laravel": ("PHP_INI_SCAN_DIR", "php -n")}[framework]
    app = Application(site, framework)
    script = 'shift;' if framework == "laravel" else 'program=$(command -v "$1"); shift; set -- "$program" "$@";'
    site.write("start.sh", {"replaced": f'{variable}= "$@"', "cleared": 'exec env -i PATH="$PATH" "$@"',
                            "ignored": f'{script} exec {flag} "$@"'}[loss])
    app.configure(handler={"command": ["sh", "start.sh", *app.layout.worker], "start_timeout": "1h"})
    ids = app.enqueue(task("a"), task("b"))
    error = site.run("work", "--once", status=1).stderr
    assert "without our shim" in error and (flag.split()[1] if loss == "ignored" else variable) in error
    site.write("start.sh", f'{variable}="${variable}" "$@"')
    site.drain("--workers", 1)
    assert [(run.id, run.attempt) for run in site.runs()] == [(id, 1) for id in ids]
