"""The reasons for a wait are the same everywhere, and a handler that cannot start is shown everywhere."""
import json
import re
import signal

from harness import EXEC, wait_until
from harness.site import PROJECT
from web import Served


def test_the_manual_and_the_alert_rules_have_the_reasons_of_the_program(site, redis):
    served = Served(site)
    kinds = served.api("pool")["reasons"]
    table = (PROJECT / "docs/budgets.md").read_text().partition("| `reason` in `--json`")[2].partition("\n\n")[0]
    documented = [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    assert sorted(documented) == sorted(kinds)

    rules = (PROJECT / "packaging/alerts.yml").read_text()
    alerted = {name for names in re.findall(r'waiting_by_reason{reason=~"(.*?)"', rules) for name in names.split("|")}
    assert alerted == {name for name, kind in kinds.items() if kind == "stuck"}


def failing_finding(site, status):
    (finding,) = (each for each in json.loads(site.run("doctor", "--json", status=status).stdout)["findings"]
                  if each["topic"] == "handler_failing")
    return finding


def test_a_handler_that_cannot_start_is_named_with_its_cause(site):
    site.configure('[handlers.tool]\ncommand = ["./no-such-tool"]')
    broken = Served(site, "--workers", 1)
    name = f"{site.pool(broken.supervisor)['host']}:{broken.supervisor.pid}"
    ids = site.push_many([{"handler": "tool"}] * 3)

    why = site.wait_reason(ids[-1], "handler_failing")
    assert why["subject"] == "tool" and "no-such-tool" in why["message"]
    assert site.pool(broken.supervisor)["holds"]["tool"]["reason"] == "handler_failing"
    assert re.search(f"{name} cannot start tool .*no-such-tool", site.run("status").stdout)
    finding = failing_finding(site, status=1)
    assert finding["severity"] == "problem" and name in finding["message"] and "no-such-tool" in finding["message"]
    assert "[handlers.tool]" in finding["advice"]
    broken.wait_metrics({'handler_failing{handler="tool"}': 1, 'handler_failing{handler="job"}': 0,
                         'waiting_by_reason{queue="default",reason="handler_failing"}': 3})

    # A pool on which the handler works takes the jobs; the broken pool is still named.
    site.configure(f"[handlers.tool]\n{EXEC}")
    sound = Served(site, "--workers", 1)
    site.wait_counts(succeeded=3)
    ids = site.push_many([{"handler": "tool", "payload": {"gate": "never"}}] * 3)
    site.wait_runs(4)
    assert str(sound.supervisor.pid) in site.wait_reason(ids[-1], "pool_full")["message"]
    assert f"{name} cannot start tool" in site.run("status").stdout
    finding = failing_finding(site, status=0)
    assert finding["severity"] == "warning" and name in finding["message"]
    assert [pool.metrics()['handler_failing{handler="tool"}'] for pool in (broken, sound)] == [1, 0]

    broken.supervisor.signal(signal.SIGHUP)
    broken.wait_metrics({'handler_failing{handler="tool"}': 0})
    wait_until(lambda: site.run("status").stdout, lambda text: "cannot start" not in text)
