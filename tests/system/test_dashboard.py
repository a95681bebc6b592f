"""The dashboard in a browser, against the command line. A browser is slow to start, so each test takes a long walk."""
import http.server
import json
import threading
from urllib.parse import quote

import pytest
from browser import Browser
from harness import WARM, wait_until
from incident import CONFIG, stage_incident
from selenium.webdriver.common.keys import Keys
from stand_in import HANDLER, enqueue, handled, message
from web import Served

MARKUP = "<img src=x onerror=alert(1)><b>'\"&amp;"
RIGHT_TO_LEFT = "שלום"


@pytest.fixture
def browser(site):
    browser = Browser(site.folder)
    yield browser
    browser.driver.quit()


def ids(rows):
    return [row[0] for row in rows]


def listed(site, *selectors):
    return [job["id"] for job in site.json("jobs", "--newest", "--limit", 1000, *selectors)]


def check_overview(site, browser):
    counts = site.status()["jobs"]
    assert browser.tiles() == {state: str(count) for state, count in counts.items()
                               if state not in ("failed", "cancelled")}
    browser.wait_text("29 behind tenant:globex: 12 of 12, needs 5", "1 behind tenant:acme: 10 of 12, needs 5")
    assert [row[:2] for row in browser.rows("Budgets")[:2]] == [
        ["tenant:acme group cost_budget holds jobs back", "10 of 12, needs 5"],
        ["tenant:globex group cost_budget holds jobs back", "12 of 12, needs 5"]]
    assert [row[:5] for row in browser.rows("Queues")] == [
        [name, *(str(queue[key]) for key in ("waiting", "claimable", "running", "delayed"))]
        for name, queue in sorted(site.status()["queues"].items(), key=lambda each: -each[1]["waiting"])]
    assert ids(browser.rows("The last to die")) == listed(site, "--state", "dead")[:5]


def check_lists(site, browser, incident):
    browser.go("dead")
    assert [(row[0], int(row[1])) for row in browser.rows("Dead jobs by cause")] == [
        ("KeyError: 'row #'", 50), ("TimeoutError: the database is away", 3)]
    browser.use("KeyError: 'row #'")
    browser.wait_text("Only the cause", "KeyError: 'row 49'")
    assert ids(browser.rows("jobs")) == listed(site, "--state", "dead", "--error", "KeyError")
    assert "Next page" not in browser.text()

    browser.go("jobs?state=dead")
    first = ids(browser.rows("jobs"))
    browser.use("Next page")
    browser.wait_text("First page")
    assert first + ids(browser.rows("jobs")) == listed(site, "--state", "dead")
    browser.driver.back()
    browser.use(first[40])
    browser.wait_text(f"Job {first[40]}", "History")
    assert ids(browser.rows("History")) == [each["outcome"] for each in site.job(first[40])["history"]]
    for come_back in (browser.driver.back, browser.driver.refresh):
        come_back()
        wait_until(lambda: browser.js("return scrollY > 0 && document.activeElement.textContent") == first[40])

    browser.go("jobs")
    browser.driver.find_element("name", "group").send_keys("tenant:globex", Keys.ENTER)
    wait_until(lambda: ids(browser.rows("jobs")) == listed(site, "--group", "tenant:globex"))
    assert browser.driver.current_url.endswith("#/jobs?group=tenant%3Aglobex")
    browser.go("queue/default", "29 behind tenant:globex")
    assert browser.tiles() == {"waiting": "30", "running": "2", "delayed": "4", "dead": "53"}
    browser.go("jobs?since=then", "since: ", "Filter")
    browser.go(f"job/{incident.blocked[0]}", site.json("why", incident.blocked[0])["message"])
    browser.go(f"job/{incident.export}", 'Progress {"page":3}')


def check_runs(site, browser, incident):
    browser.go(f"run/{incident.tripped}", "first succeeded", "second failed not entered", "tripped: asked for 2",
               "1 of 1", "deadline none", site.json("workflow", "status", incident.tripped)["timeline"][0]["jobs"][0])
    browser.use("Retry")
    browser.confirm("Retry this run?", "Retry", "Retried the run.")

    browser.go(f"run/{incident.batch}", "50 of 60")
    children = ids(browser.rows("Runs that it started"))
    browser.use("Next page")
    browser.wait_text("10 of 60")
    children += ids(browser.rows("Runs that it started"))
    assert children == sorted(run["id"] for run in site.json("workflow", "list", "--workflow", "approval"))
    browser.use("Cancel")
    browser.confirm("Cancel this run?", "Cancel the run", "Cancelled the run.")
    assert site.json("workflow", "status", incident.batch)["status"] == "cancelled"

    browser.press("/", incident.review, Keys.ENTER)
    browser.wait_text("approve → send", "reject → draft", "error → give up")
    assert browser.js("return document.querySelector('.graph [aria-current] strong').textContent") == "review"
    browser.use("Signal approve")
    browser.confirm("Send approve", "Signal", "Sent approve.", '{"by": "ada-lovelace"}')
    assert wait_until(lambda: site.json("workflow", "status", incident.review),
                      lambda run: run["status"] == "succeeded")["state"]["by"] == "ada-lovelace"


def check_actions(site, browser):
    browser.go("schedules", "30 2 29 2 * Europe/Berlin")
    browser.use("Run now")
    browser.confirm("Fire nightly-report now?", "Run now", "Fired nightly-report")
    (schedule,) = site.json("schedule", "list")
    browser.wait_text(schedule["last_id"])
    wait_until(lambda: browser.rows("By name")[0][6] == str(schedule["fired"]))

    browser.go("tenants")
    groups = site.status()["groups"]
    assert {row[0]: row[2:4] for row in browser.rows("The busiest groups")} == {
        name: [str(group["waiting"]), str(group["running"])] for name, group in groups.items()}
    browser.use("tenant:acme")
    browser.wait_text("10 of 12", groups["tenant:acme"]["sources"]["cost_budget"], "Why its oldest job waits")
    assert browser.tiles() == {state: str(len(listed(site, "--group", "tenant:acme", "--state", state)))
                               for state in ("waiting", "running", "delayed", "dead")}
    browser.use("Pause")
    browser.confirm("Pause tenant:acme?", "Pause", "Paused tenant:acme.")
    browser.use("Set plan")
    browser.confirm("Set plan", "Set", "Set plan to pro.")
    browser.use("Set concurrency_limit")
    browser.confirm("Set concurrency_limit", "Set", "concurrency_limit must be", "many")
    browser.driver.find_element("css selector", "dialog input").clear()
    browser.driver.find_element("css selector", "dialog input").send_keys("0", Keys.ENTER)
    browser.wait_text("10 of 40", "1 of 0", "queue limit")
    assert site.json("limit")["groups"] == {"tenant:acme": {"plan": "pro", "concurrency_limit": 0}}
    browser.use("Resume")
    browser.confirm("Resume tenant:acme?", "Resume", "Resumed tenant:acme.")
    browser.use("Retry")
    browser.confirm("Retry 50 jobs?", "Retry 50", "Retried 50 jobs.")
    assert site.status()["jobs"]["dead"] == 3

    browser.go("jobs?state=delayed")
    shown = ids(browser.rows("jobs"))
    browser.driver.find_element("css selector", ".rows input").send_keys(Keys.SPACE)
    newer = site.push(delay="1h")
    wait_until(lambda: browser.js("return document.querySelector('.held') !== null"))
    assert ids(browser.rows("jobs")) == shown
    browser.use("Cancel")
    browser.confirm("Cancel 1 job?", "Cancel 1", "Cancelled 1 job.")
    wait_until(lambda: ids(browser.rows("jobs")) == [newer, *shown[1:]] == listed(site, "--state", "delayed"))
    browser.use("Purge")
    browser.confirm("Purge 4 jobs?", "Purge 4", "Purged 4 jobs.")
    assert site.status()["jobs"]["delayed"] == 0


def check_classes(site, browser):
    browser.go("")
    assert "Job classes" not in browser.text()
    site.run("limit", "--group", "tenant:9", "concurrency_limit=0")
    enqueue(site, message(MARKUP), message(MARKUP, reply=handled("Bounce")), message(MARKUP, 9), message("Other"))
    wait_until(lambda: sorted(row[:5] for row in browser.rows("Job classes")) == [
        [MARKUP, "app", "1", "1", "0"], ["Other", "app", "1", "0", "0"]] and browser.tiles().get("failed") == "1")
    browser.use(MARKUP)
    browser.wait_text("Handler and class")
    assert ids(browser.rows("jobs")) == listed(site, "--class", MARKUP)
    assert browser.driver.find_element("name", "class").get_attribute("value") == MARKUP
    browser.use("Cancel")
    browser.confirm("Cancel 1 job?", "Cancel 1", "Cancelled 1 job.")
    browser.wait_text(f"discard of {MARKUP}")
    browser.go(f"job/{listed(site, '--state', 'failed')[0]}", "Bounce", "any retry is the framework’s", MARKUP)
    assert "Retry" not in browser.text()


def test_an_incident_is_seen_and_mended_by_keyboard(site, browser):
    site.configure(CONFIG + HANDLER)
    served = Served(site, "--workers", 3)
    incident = stage_incident(site)
    browser.driver.get(served.sign_in["url"])
    browser.wait_text("What holds work back")
    assert "token" not in browser.driver.current_url
    check_overview(site, browser)
    check_lists(site, browser, incident)
    check_runs(site, browser, incident)
    check_actions(site, browser)
    served.supervisor.wait_log("purge")
    assert served.supervisor.log().count("action asked for") == 12 and "lovelace" not in served.supervisor.log()
    check_classes(site, browser)


def proxy_at_a_sub_path(served):
    class Forward(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                response, body = served.request(self.path.removeprefix("/ops/queue"), **{
                    **self.headers, "Host": "ops.example.com"})
            except OSError:
                return self.send_error(502)
            self.send_response(response.status if self.path.startswith("/ops/queue/") else 404)
            for name, value in response.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forward)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    return proxy


def test_a_reader_on_a_phone_behind_a_proxy_from_empty_through_markup_to_an_outage(site, browser):
    name = json.dumps(MARKUP)
    site.configure(f"""
        [groups.{name}]
        concurrency_limit = 0
        [handlers.{name}]
        {WARM}
        [queues.small]
        cost_budget = 1
        [handlers.broken]
        command = ["./no-such-tool"]
        [workflows.{name}]
        steps = [{{ name = "first", handler = "job" }}, {{ name = {name}, on = {{ {name} = "first" }} }}]
    """)
    served = Served(site, env={"QUEUE_HTTP_TOKEN": "read"})
    proxy = proxy_at_a_sub_path(served)
    browser.resize(360, 700)
    browser.driver.get(f"http://127.0.0.1:{proxy.server_port}/ops/queue/")
    wait_until(lambda: browser.driver.find_elements("name", "token"))[0].send_keys("read", Keys.ENTER)
    browser.wait_text("read-only", "No jobs yet", "No job is dead", "Backlog", "Throughput", "Latency", "Memory")

    site.push(queue="small", cost=2)
    browser.wait_text("cost exceeds budget", "the oldest for")
    assert "no backlog" not in browser.text()

    held = site.push(MARKUP, queue=MARKUP, group=MARKUP)
    turned = site.push(handler="absent", group=f"{RIGHT_TO_LEFT}\u202e", queue=RIGHT_TO_LEFT)
    site.push({"reply": {"ok": False, "retry": False, "error": f"bad {MARKUP}"}}, handler=MARKUP)
    site.push(handler="broken")
    site.run("schedule", "set", MARKUP, MARKUP, "--every", "1d", "--group", MARKUP)
    run = site.run("workflow", "start", MARKUP, json.dumps({"note": MARKUP})).stdout.strip()
    browser.wait_text(f"in {MARKUP}", "group limit", f"bad {MARKUP}", "0 of 0", "Holds back broken", "no-such-tool")
    for place in ["", "jobs", "dead", "tenants", f"tenant/{quote(MARKUP)}", f"queue/{quote(MARKUP)}", "schedules",
                  "runs", f"run/{run}", f"job/{held}"]:
        browser.go(place, MARKUP)
        wait_until(browser.fits)
        assert browser.driver.find_elements("css selector", "[data-action]") == []
    browser.go(f"job/{turned}", f"{RIGHT_TO_LEFT}\\u202e")
    if browser.is_chromium:  # nothing has failed or been refused by the security policy, but for being signed out
        assert [entry for entry in browser.driver.get_log("browser") if "401" not in entry["message"]] == []

    site.redis.kill()
    browser.wait_text("The store does not answer", "What is faded is as it was at", f"Job {turned}")
    browser.press("/", run, Keys.ENTER)
    wait_until(lambda: f"Job {turned}" not in browser.text() and "The store does not answer" in browser.text())
    site.redis.start()
    browser.wait_text(f"There is no job or run {run}")
    browser.go("")
    served.supervisor.stop()
    browser.wait_text("The supervisor does not answer")
    assert browser.js("return getComputedStyle(document.getElementById('charts')).opacity") != "1"
    proxy.shutdown()
