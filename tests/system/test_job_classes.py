"""A framework's jobs as operators see them: their classes, the state `failed`, and discards."""
import json
import re

from flows import workflow
from harness import wait_until
from stand_in import HANDLER, enqueue, handled, message
from web import Served

MAIL = "App\\Jobs\\Mail"
ODD = 'Größe "x"\\n},{'
HELD = '[groups."tenant:9"]\nconcurrency_limit = 0\n'


def ids(site, *selectors):
    return [job["id"] for job in site.json("jobs", "--limit", 1000, *selectors)]


def test_jobs_are_shown_selected_and_counted_by_class(site):
    site.configure(HELD + HANDLER)
    served = Served(site, "--workers", 2)
    plain = site.wait_state(site.push(), "succeeded")
    assert (plain["class"], plain["discard"]) == (None, False) and "CLASS" not in site.run("jobs").stdout
    assert not [name for name in served.metrics() if name.startswith("class_")]

    enqueue(site, *[message(MAIL)] * 3, *(message(MAIL, reply=handled(f"Bounce: user {n}")) for n in (17, 18)),
            message(MAIL, 9), message(ODD), message(ODD, 2, reply=handled("Other")))
    site.wait_counts(succeeded=5, failed=3, waiting=1, running=0)
    assert "5 succeeded, 3 failed, 0 dead" in site.run("status").stdout
    assert site.json("jobs", "--by", "class") == [
        {"class": MAIL, "count": 6, "states": {"succeeded": 3, "failed": 2, "waiting": 1}, "handlers": {"app": 6}},
        {"class": ODD, "count": 2, "states": {"succeeded": 1, "failed": 1}, "handlers": {"app": 2}},
        {"class": None, "count": 1, "states": {"succeeded": 1}, "handlers": {"job": 1}}]
    assert site.run("jobs", "--by", "class", "--state", "failed", "--limit", 1).stdout.split() == [
        "CLASS", "JOBS", "FAILED", "HANDLERS", MAIL, "2", "2", "app"]
    assert [(each["cause"], each["count"]) for each in site.json("jobs", "--state", "failed", "--by", "error")] == [
        ("Bounce: user #", 2), ("Other", 1)]
    assert ids(site, "--error", "Bounce") == ids(site, "--class", MAIL, "--state", "failed")
    assert sorted(ids(site, "--state", "failed", "--newest")) == ids(site, "--state", "failed")
    assert ids(site, "--class", "App") == [] and "--class" in site.run("jobs", "--class", "", status=2).stderr

    (held,) = ids(site, "--class", MAIL, "--state", "waiting")
    assert site.job(held)["class"] == site.json("why", held)["class"] == MAIL
    assert site.run("why", held).stdout.startswith(f"{MAIL}: ")
    assert re.search(rf"class +{re.escape(MAIL)}\n", site.run("job", held).stdout)
    assert re.search(rf"{held} +waiting +app +{re.escape(MAIL)} ", site.run("jobs").stdout)

    mail, odd = (f'handler="app",class={json.dumps(name, ensure_ascii=False)}' for name in (MAIL, ODD))
    served.wait_metrics({"failed_total": 3, 'jobs_total{handler="app",outcome="failed"}': 3,
                         f'class_jobs_total{{{mail},outcome="succeeded"}}': 3,
                         f'class_jobs_total{{{mail},outcome="failed"}}': 2,
                         f'class_jobs_total{{{odd},outcome="dead"}}': 0,
                         f"class_run_seconds_count{{{mail}}}": 5, f"class_run_seconds_count{{{odd}}}": 2})

    assert site.json("purge", "--state", "failed", "--class", ODD, "--yes") == {"purged": 1}
    assert site.json("purge", "--state", "all", "--group", "tenant:1", "--yes")["purged"] == 6
    assert ids(site) == [plain["id"], held]


def test_classes_past_the_bound_are_counted_as_one(site):
    site.configure(HANDLER)
    served = Served(site, "--workers", 2)
    enqueue(site, *(message(f"Job{n}", n % 5) for n in range(520)))
    site.wait_counts(succeeded=520)
    counts = {name: value for name, value in served.metrics().items() if name.startswith("class_run_seconds_count")}
    assert len(counts) == 501 and counts['class_run_seconds_count{handler="*",class="*"}'] == 20
    classes = served.api("pool")["classes"]
    assert (classes["count"], len(classes["rows"])) == (501, 30)


def test_a_failed_job_is_left_to_its_framework(site):
    site.configure(HANDLER + 'on_dead = "job"')
    site.work("--workers", 1)
    waited = site.run("push", "app", message(MAIL, reply=handled("Bounce")), "--wait", "--json", status=1)
    job = json.loads(waited.stdout)
    assert (job["state"], job["error"], job["result"]) == ("failed", "Bounce", None)
    assert "has failed" in waited.stderr and "Bounce" in waited.stderr
    for words, status in ([job["id"]], 1), (["--all", "--state", "failed"], 2):
        assert "its framework" in site.run("retry", *words, status=status).stderr
    assert site.json("retry", "--all") == {"retried": 0, "left": 0}
    assert ids(site) == [job["id"]]


def test_a_failed_job_fails_its_step_and_holds_up_no_compensation(site, flows):
    flows.configure(HANDLER + workflow("w", 'name = "a", handler = "job", compensate = "job"',
                                       'name = "b", handler = "job", compensate = "app"',
                                       'name = "c", handler = "app"'))
    site.work("--workers", 1)
    id = flows.start({"reply": handled("Bounce")})
    run = wait_until(lambda: flows.status(id), lambda run: (run["compensation"] or {}).get("succeeded"))
    assert (run["status"], run["cause"]) == ("failed", "failed_job") and "has failed: Bounce" in run["error"]
    assert run["compensation"] == {"total": 2, "succeeded": 1, "failed": 1, "dead": 0, "cancelled": 0}
    assert [(each["state"], each["error"]) for each in run["compensations"]] == [("failed", "Bounce"),
                                                                                 ("succeeded", None)]


def test_a_run_that_is_retried_gives_a_failed_step_a_new_job(site, flows):
    flows.configure(HANDLER + workflow("w", 'name = "a", handler = "app"'))
    site.work("--workers", 1)
    id = flows.start({"reply": handled("Bounce")})
    flows.wait(id, "failed")
    flows.run("retry", id)
    site.wait_counts(failed=2)
    flows.wait(id, "failed")
    assert len(ids(site, "--run", id, "--state", "failed")) == 2


def test_jobs_that_are_cancelled_with_no_pool_running_are_discarded_by_the_next(site):
    site.configure(HELD + HANDLER)
    pool = site.work("--workers", 1)
    enqueue(site, *(message(MAIL, 9, id=str(n), text="x" * 40 * n) for n in range(60)), message(ODD, 9))
    site.wait_counts(waiting=61)
    pool.stop()
    for count in 60, 0:
        for flags in ["--dry-run"], []:
            assert site.json("cancel", "--all", "--class", MAIL, *flags)["cancelled"] == count
    discard = site.json("jobs", "--state", "waiting", "--class", MAIL)[0]
    assert (discard["discard"], discard["group"]) == (True, None)
    assert site.run("jobs", "--state", "waiting").stdout.count(f"discard of {MAIL}") == 60
    assert "runs nothing" in site.run("job", discard["id"]).stdout

    served = Served(site, "--workers", 1)
    site.wait_counts(succeeded=60, waiting=1, cancelled=60)
    assert (site.folder / "discards").read_text().split() == [str(n) for n in range(60)]
    assert not [name for name in served.metrics() if name.startswith("class_")]
