"""What is particular to Laravel's worker. test_frameworks.py has what the frameworks share."""
import contextlib
import json
import os
import re
import signal
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from applications import Application, task
from harness import wait_until, wait_until_gone

BOOT = 90  # seconds
WORK = ["php", "artisan", "queue:work"]


class Laravel(Application):
    def artisan(self, *words):
        return self.run("php", "artisan", *words)

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.site.folder / "database/shop.sqlite")) as database, database:
            return database.execute(statement).fetchall()

    def failures(self):
        """The first line of each exception in failed_jobs, by the job's id."""
        rows = self.sql("select payload, exception from failed_jobs")
        failures = {json.loads(payload)["id"]: exception.splitlines()[0] for payload, exception in rows}
        assert len(failures) == len(rows)
        return failures

    def notes(self):
        return (self.site.folder / "notes").read_text().splitlines()

    def attempts(self, id):
        return [run.attempt for run in self.site.runs() if run.id == id]

    def locks(self):
        return self.site.redis.client.keys("*laravel_unique*") + self.site.redis.client.keys("*overlap*")

    def kept(self):
        """The messages in the default queue's sorted sets."""
        return [json.loads(message) for kind in ("delayed", "reserved")
                for message in self.site.redis.client.zrange(f"{self.list_key()}:{kind}", 0, -1)]

    def message(self, **script):
        self.enqueue(task("a", **script))
        return self.site.redis.client.rpop(self.list_key())

    def wait_counts(self, **counts):
        wait_until(lambda: self.site.status()["jobs"], lambda jobs: counts.items() <= jobs.items(), timeout=BOOT)

    def wait_run(self, tag):
        return wait_until(lambda: [run for run in self.site.runs() if run.tag == tag], timeout=BOOT)[-1]

    def errors(self, state="failed"):
        return Counter(job["error"] for job in self.site.json("jobs", "--state", state))


@pytest.fixture
def app(site):
    return Laravel(site, "laravel")


def job(kind="Scripted", tenant="a", set=None, **script):
    """`set` has the job's properties."""
    return task(tenant, **script) | {"class": kind, "set": {"backoff": 0} | (set or {})}


def test_each_way_for_a_job_to_end_is_laravels(site, app):
    app.configure()
    app.sql("insert into orders values (1)")
    thrown, released, failed, deleted, exceptions, expired, no_model, model, secret, no_class = app.enqueue(
        job(fail=True, set={"tries": 3}), job(php="$this->attempts() > 1 || $this->release()"),
        job(php="$this->fail(new \\DomainException('given up'))"), job(php="$this->delete()"),
        job(fail=True, set={"tries": 9, "maxExceptions": 2}), job(set={"retryUntil": 1}), job(set={"order": 2}),
        job(set={"order": 1}), job("Encrypted"), job("Unique"))
    (site.folder / "app/Jobs/Unique.php").unlink()
    app.enqueue({"chain": [job(tag=1), job(tag=2), job(tag=3, fail=True, set={"tries": 1}), job(tag=4)]},
                {"batch": [job(), job(fail=True, set={"tries": 1})]})
    site.work("--workers", 1)

    app.wait_counts(succeeded=7, failed=13, waiting=0, running=0, dead=0)
    attempts = {thrown: [1, 2, 3], released: [1, 2], failed: [1], deleted: [1], exceptions: [1, 2], expired: [],
                no_model: [], model: [1], secret: [1]}
    assert {id: app.attempts(id) for id in attempts} == attempts
    failures = app.failures()
    assert len(failures) == 8 and {thrown, failed, exceptions, expired, no_model, no_class} < failures.keys()
    assert "ModelNotFoundException" in failures[no_model]
    errors = app.errors()
    assert errors["RuntimeException: the script says to fail"] == 7
    assert errors["DomainException: given up"] == errors["released, to be tried again"] == 1
    assert [run.tag for run in site.runs() if run.tag] == [1, 2, 3]
    assert {"chain caught", "batch ended with 1 failed", f"before {model}", f"after {model}"} <= set(app.notes())
    assert "the script says to fail" in (site.folder / "laravel.log").read_text()
    assert len({run.pid for run in site.runs()}) == 1 and not app.kept()


def test_a_release_stores_what_a_stock_worker_would_and_nothing_is_reserved(site, app):
    site.env |= {"RETRY_AFTER": "0", "BLOCK_FOR": "60"}
    app.configure()
    message = app.message(php="$this->release(3600)", gate="go", tag="long")
    site.redis.client.rpush(app.list_key(), message)
    site.work("--workers", 2)
    app.wait_run("long")
    assert not app.kept()
    app.enqueue(job())
    app.wait_counts(succeeded=1)
    site.open_gate("go")
    app.wait_counts(failed=1, running=0)

    assert app.kept() == [json.loads(message) | {"attempts": 1}] and len(site.runs()) == 2


def test_what_laravel_cannot_take_or_record_stays_ours(site, app):
    app.configure(handler={"max_attempts": 1})
    fields = json.loads(app.message())
    junk = [b"", b"\xff\n{", b"[]", b"7", b'{"job":[]}', json.dumps(fields | {"timeout": "soon"}).encode()]
    for message in junk:
        site.run("push", "app", "-", stdin=message)
    site.redis.client.set(app.list_key("mailers") + ":delayed", "not a sorted set")
    site.run("push", "app", "-", "--queue", "mailers", stdin=app.message(fail=True))
    app.sql("drop table failed_jobs")
    app.enqueue(job(fail=True, set={"tries": 1}), job(php="$this->fail()"), job(tag="x" * 300_000))
    site.work("--workers", 1)

    app.wait_counts(dead=len(junk) + 3, succeeded=1, failed=0)
    kinds = Counter(error[:24] for error in app.errors("dead").elements())
    assert kinds == {"not a message of Laravel": len(junk), "Laravel could not record": 3}
    assert len({run.pid for run in site.runs()}) == 1


SWALLOW = "try { for (;;) sleep(1); } catch (Throwable $error) { $this->release(); $this->fail($error); }"
ALARM = "posix_kill(getmypid(), SIGALRM)"


def test_laravels_timeout_an_exit_and_a_fatal_error_each_use_one_of_its_attempts(site, app):
    app.configure()
    stubborn = f"try {{ {ALARM}; }} catch (Throwable) {{}} for (;;) try {{ sleep(1); }} catch (Throwable) {{}}"
    ids = app.enqueue(
        job(php=stubborn, set={"tries": 1}), job(php=ALARM, overlap="a"), job(php="exit(3)"),
        job(php=f"app('db')->beginTransaction(); {ALARM}", set={"failOnTimeout": True}),
        job(php="ini_set('memory_limit', '40M'); for (;;) $all[] = [random_bytes(99)]", set={"tries": 1}),
        job(sleep=300, set={"timeout": 1, "tries": 1}))
    site.work("--workers", 2)

    app.wait_counts(failed=8, waiting=0, running=0, delayed=0, dead=0)
    assert [app.attempts(id) for id in ids[:-1]] == [[1], [1, 2], [1, 2], [1], [1]]
    failures = app.failures()
    assert failures.keys() == set(ids) and not app.locks()
    assert "Allowed memory size" in failures[ids[-2]] and "timed out" in failures[ids[-1]]


def test_our_timeout_is_laravels_also_for_a_job_that_catches_it(site, app):
    app.configure(job={"timeout": "1s"})
    (id,) = app.enqueue({"chain": [job(php=SWALLOW, overlap="a", set={"backoff": 3600}), job()]})
    site.work("--workers", 1)

    app.wait_counts(failed=1, running=0)
    assert app.errors() == {"timeout: still running after 1s": 1} and not app.failures() and not app.locks()
    assert [(retry["id"], retry["attempts"]) for retry in app.kept()] == [(id, 1)]
    assert f"after {id}" not in app.notes() and {run.id for run in site.runs()} <= {id}


def test_a_cancel_frees_locks_and_tells_chains_and_batches(site, app):
    app.configure('[groups."tenant:held"]\nconcurrency_limit = 0')
    running, *_ = app.enqueue(job("Unique", php=SWALLOW, overlap="a", tag="running"), job("UniqueWhileWaiting", "held"),
                              {"chain": [job(tenant="held"), job()]}, {"batch": [job(tenant="held")]})
    site.work("--workers", 1)
    app.wait_run("running")
    app.wait_counts(waiting=3)
    assert len(app.locks()) == 3
    for each in site.json("jobs", "--state", "running") + site.json("jobs", "--state", "waiting"):
        site.run("cancel", each["id"])

    failures = wait_until(app.failures, lambda failures: len(failures) == 4, timeout=BOOT)
    assert all("cancelled" in failure for failure in failures.values()) and not app.locks()
    assert {"chain caught", "batch ended with 1 failed", 'failed "running"'} <= set(app.notes())
    app.wait_counts(running=0, waiting=0, failed=0)
    assert [run.id for run in site.runs()] == [running] and not app.kept()


def test_an_interruption_frees_the_overlap_lock_and_leaves_no_other_trace(site, app):
    app.configure()
    first_time = f"if (!file_exists('again')) {{ touch('again'); {SWALLOW} }}"
    (id,) = app.enqueue({"chain": [job(php=first_time, overlap="a", tag="cut", set={"tries": 1, "maxExceptions": 1}),
                                   job(tag="next")]})
    site.work("--workers", 1)
    wait_until((site.folder / "again").exists, timeout=BOOT)
    os.kill(app.wait_run("cut").pid, signal.SIGTERM)

    app.wait_counts(succeeded=2, failed=0, waiting=0, running=0)
    assert [(run.tag, run.attempt) for run in site.runs()] == [("cut", 1), ("cut", 1), ("next", 1)]
    assert not app.failures() and not app.locks() and app.notes().count(f"after {id}") == 1


def test_a_worker_that_waits_heeds_a_restart_a_pause_and_maintenance(site, app):
    # With this --sleep, only the job's arrival can make the worker look.
    app.configure(handler={"command": [*WORK, "--sleep=600"]})
    supervisor = site.work("--workers", 1)

    def run_one(tag):
        app.enqueue(job(tag=tag))
        run = app.wait_run(tag)
        app.wait_counts(running=0)
        return run

    first = run_one("first")
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{first.pid}/status").read_text())[1]
    assert not int(caught, 16) & 1 << signal.SIGCONT - 1
    app.artisan("queue:restart")
    restarted = run_one("restarted")
    os.kill(restarted.pid, signal.SIGUSR2)
    assert len({first.pid, restarted.pid, run_one("unpaused").pid}) == 3

    for tag, begin, end, reason in [
            ("held", lambda: site.write("hold"), (site.folder / "hold").unlink, "`Queue::looping`"),
            ("down", lambda: app.artisan("down"), lambda: app.artisan("up"), "maintenance mode")]:
        before = site.runs()
        begin()
        app.enqueue(job(tag=tag))
        wait_until_gone([before[-1].pid])
        supervisor.wait_log(reason)
        app.wait_counts(waiting=1, running=0)
        assert site.runs() == before
        end()
        app.wait_run(tag)
        app.wait_counts(running=0)
    assert [run.attempt for run in site.runs()] == [1] * 5 and site.status()["jobs"]["succeeded"] == 5


def test_a_queue_that_laravel_has_paused_holds_up_no_other(site, app):
    if "queue:pause" not in app.artisan("list"):
        pytest.skip("this version cannot pause a queue")
    app.configure()
    app.artisan("queue:pause", "redis:default")
    app.enqueue(job(tag="paused"), job(tag="other", queue="mailers"))
    site.work("--workers", 1)
    wait_until(lambda: site.status()["jobs"], lambda jobs: jobs["succeeded"] == jobs["delayed"] == 1, timeout=BOOT)
    assert [run.tag for run in site.runs()] == ["other"]
    app.artisan("queue:resume", "redis:default")
    assert app.wait_run("paused").attempt == 1


@pytest.mark.parametrize("flags, processes", [
    (["redis", "--name=own", "--queue=other", "--rest=0.01", "--sleep=0", "--force"], 1), (["--once"], 3),
    (["--max-jobs=2", "--stop-when-empty", "--sleep=600", "--max-time=600"], 2), (["--memory=1"], 3)])
def test_the_commands_flags_hold(site, app, flags, processes):
    app.configure(handler={"command": [*WORK, *flags]})
    if "--force" in flags:
        app.artisan("down")
    ids = app.enqueue(job(), job(), job(queue="mailers"))
    site.drain("--workers", 1)
    assert sorted((run.id, run.attempt) for run in site.runs()) == sorted((id, 1) for id in ids)
    assert len({run.pid for run in site.runs()}) == processes


def test_a_worker_that_stands_by_and_stops_when_empty_is_not_failing(site, app):
    app.configure(handler={"command": [*WORK, "--stop-when-empty", "--sleep=0"]})
    pool = site.work("--workers", 2)
    pool.wait_log("its framework wants no more jobs")
    app.enqueue(job())
    site.wait_counts(succeeded=1)
    assert "failing" not in pool.log()


def test_wrappers_and_an_applications_own_hooks_work_and_children_inherit_nothing(site, app):
    site.write("ini/own.ini", f"auto_prepend_file = {site.folder}/own.php")
    site.write("own.php", "<?php $prepended = 'yes';")
    site.write("launch.php", "<?php passthru('php artisan --version && php artisan queue:work', $code); exit($code);")
    site.write("boot.php", """<?php
        class OwnWorker extends Illuminate\\Queue\\Worker {
            private string $word = 'unset';
            public function withWord(): self { $this->word = 'own'; return $this; }
            protected function runJob($job, $name, Illuminate\\Queue\\WorkerOptions $options): void {
                App\\Notes::add("$this->word worker");
                parent::runJob($job, $name, $options);
            }
        }
        app()->extend('queue.worker', fn ($_, $app) => (new OwnWorker($app['queue'], $app['events'],
            $app[Illuminate\\Contracts\\Debug\\ExceptionHandler::class], fn () => false))->withWord());""")
    site.write("child.php", """<?php echo json_encode([$prepended, getenv('PHP_INI_SCAN_DIR'), getenv('QUEUE_SHIM'),
        getenv('QUEUE_SHIM_DIR'), array_map(fn ($path) => @readlink($path), glob('/proc/self/fd/*'))]);""")
    site.env["PHP_INI_SCAN_DIR"] = scanned = f":{site.folder}/ini"
    app.configure(handler={"command": ["php", "launch.php"]})
    site.run("run", "app", "-", stdin=app.message(php="""
        App\\Notes::add(json_encode([$GLOBALS['prepended'], extension_loaded('ffi'), readlink('/proc/self/fd/3'),
                                     readlink('/proc/self/fd/4')]));
        App\\Notes::add((new Symfony\\Component\\Process\\Process(['php', 'child.php']))->mustRun()->getOutput());
        pcntl_fork() ? pcntl_wait($status) : exit"""))

    worker, _, own, child, _ = app.notes()
    (prepended, has_ffi, *pipes), (*inherited, descriptors) = json.loads(own), json.loads(child)
    assert (worker, prepended, inherited) == ("own worker", "yes", ["yes", scanned, False, False])
    assert not has_ffi or not set(pipes) & set(descriptors)


OWN_POP = """<?php
    class OwnQueue extends Illuminate\\Queue\\RedisQueue { public function pop($queue = null, $i = 0) {} }
    app('queue')->addConnector('redis', fn () => new class {
        public function connect(array $config) { return new OwnQueue(app('redis')); }
    });"""
FINAL_WORKER = """<?php final class OwnWorker extends Illuminate\\Queue\\Worker {}
    app()->extend('queue.worker', fn ($_, $app) => new OwnWorker($app['queue'], $app['events'],
        $app[Illuminate\\Contracts\\Debug\\ExceptionHandler::class], fn () => false));"""


def test_what_cannot_work_is_refused_at_start(site, app):
    message = app.message()
    site.redis.client.rpush(app.list_key(), message)
    for command, prefix, boot, reason in [
            ([*WORK, "database"], None, "", "only one with the driver `redis` works"),
            (["php", "artisan", "queue:listen"], None, "", "use `php artisan queue:work`"),
            (["sh", "-c", "php artisan queue:work 3<&-"], None, "", "must pass on descriptors 3 and 4"),
            (WORK, "other_", "", 'set source.prefix = "shop_database_"'),
            (WORK, None, OWN_POP, "pops in a way of its own. Laravel 8.83 to 13 work"),
            (WORK, None, FINAL_WORKER, "that can be extended. Laravel 8.83 to 13 work")]:
        site.write("boot.php", boot)
        app.configure(handler={"command": command}, source={"prefix": prefix} if prefix else None)
        assert reason in site.run("run", "app", "-", stdin=message, status=1).stderr
    assert not site.runs() and site.redis.client.llen(app.list_key()) == 1
