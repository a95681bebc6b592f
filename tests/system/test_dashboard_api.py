"""Who may read and act through /api/, and what that costs."""
import json
import os
import subprocess
import sys

import pytest
from harness import wait_until
from web import Served

JSON = {"Content-Type": "application/json"}

ASK_SOCKETS = """
import os, re, socket, sys
os.setuid(int(sys.argv[1]))
for name in set(re.findall(r"@(queue-dashboard-\\w+)", sys.argv[2])):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("\\0" + name)
        print(client.recv(9999))
"""


def pause(served, **headers):
    return served.request("/api/pause", "POST", '{"queue": "default"}', **headers)[0].status


def test_on_loopback_the_supervisor_makes_a_token_of_its_own(site, redis):
    assert "no supervisor" in site.run("dashboard", status=1).stderr
    served, other = Served(site), Served(site)
    token = served.sign_in["token"]
    assert f"{served.url}/#token={token}" in site.run("dashboard").stdout.split()
    for wrong in ["", "Bearer ", f"Bearer {other.sign_in['token']}"]:
        assert served.status("/api/jobs", Authorization=wrong) == pause(served, Authorization=wrong, **JSON) == 401
    assert served.status("/") == served.status("/metrics") == 200
    assert served.api("pool")["may_act"]
    assert token not in served.supervisor.log()
    assert "no supervisor" in site.run("dashboard", "--config", site.write("other.toml"), status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_is_not_told_the_token(site, redis):
    served = Served(site)
    fds = f"/proc/{served.supervisor.pid}/fd"
    own = wait_until(lambda: {os.path.realpath(f"{fds}/{fd}").rpartition("[")[2][:-1] for fd in os.listdir(fds)})
    with open("/proc/net/unix") as sockets:
        names = "".join(line for line in sockets if line.split()[6] in own)
    told = [subprocess.check_output([sys.executable, "-c", ASK_SOCKETS, user, names], text=True)
            for user in ("0", "65534")]
    assert served.sign_in["token"] in told[0]
    assert told[1] == "b''\n"


def test_only_the_admin_token_acts_and_not_from_a_foreign_page(site, redis):
    tokens = {"QUEUE_HTTP_TOKEN": "read", "QUEUE_HTTP_ADMIN_TOKEN": "act&more"}
    served = Served(site, env=tokens)
    assert served.sign_in["token"] is None
    assert site.run("dashboard", env=tokens).stdout == f"{served.url}/#token=act%26more\n"
    admin = {"Authorization": "Bearer act&more"}
    assert served.status("/api/jobs", Authorization="Bearer read") == served.status("/api/jobs", **admin) == 200
    assert pause(served, Authorization="Bearer read", **JSON) == 403
    for foreign in [{}, {"Content-Type": "text/plain;application/json"}, JSON | {"Sec-Fetch-Site": "cross-site"},
                    JSON | {"Sec-Fetch-Site": "same-site"}]:
        assert pause(served, **admin, **foreign) == 403
    assert served.status("/api/pause?queue=default", **admin) == 404
    assert served.request("/api/pause", "OPTIONS")[0].status == 405
    assert not site.json("resume", "--queue", "default")["was_paused"]
    assert pause(served, **admin, **JSON) == 200
    assert site.json("resume", "--queue", "default")["was_paused"]
    served.supervisor.wait_log("action done")
    assert "action refused" in served.supervisor.log() and "act&more" not in served.supervisor.log()


def test_an_action_takes_only_the_jobs_that_were_counted(site, redis):
    served = Served(site)
    site.push_many([{"delay": "1h", "group": group} for group in "aab"])
    count = served.api("rehearsal?action=cancel&group=a")
    late = site.push(delay="1h", group="a")
    assert "grop" in served.api("jobs/matching", 400, action="cancel", grop="a", until=count["until"])["error"]
    served.api("jobs/matching", 400, action="cancel", group="", until=count["until"])
    assert served.api("jobs/matching", action="cancel", group="a", until=count["until"])["done"] == count["done"] == 2
    assert [job["id"] for job in site.json("jobs", "--group", "a", "--state", "delayed")] == [late]


@pytest.mark.parametrize("group", [{}, {"group": "a"}])
def test_one_job_of_any_state_is_purged_and_its_like_stay(site, redis, group):
    served = Served(site, "--workers", 2)
    kinds = [{}, {"payload": {"exit": 65}}, {"delay": "1h"}, {"delay": "2h"}, {"handler": "absent"},
             {"payload": {"gate": "never"}}]
    ids = site.push_many([kind | group for kind in kinds for _ in range(2)])
    site.run("cancel", *ids[6:8])
    site.wait_counts(succeeded=2, dead=2, running=2)
    done = served.api("jobs/chosen", action="purge", ids=" ".join([*ids[::2], "0" * 28]))
    assert (done["done"], done["left"]) == (6, 1)
    wait_until(lambda: [job["id"] for job in site.json("jobs")], lambda left: left == ids[1::2])


def test_a_count_that_stops_early_says_so(site, redis):
    served = Served(site)
    site.push_many([{"delay": "1h"}] * 10_500)
    early, whole = served.api("causes?state=delayed"), served.api("causes?state=delayed&whole=1")
    assert early["is_partial"] and early["jobs"] < 10_500
    assert (whole["is_partial"], whole["jobs"]) == (False, 10_500)


def test_a_large_payload_and_result_are_read_only_when_asked_for(site, redis):
    served = Served(site)
    payload = json.dumps("x" * (2 << 20))
    site.configure('[handlers.cat]\ncommand = ["cat"]')
    id = site.run("push", "cat", "-", stdin=payload).stdout.strip()
    site.drain()
    before = redis.client.info("stats")["total_net_output_bytes"]
    job = served.api(f"job?id={id}")
    assert job["payload"] == job["result"] == {"bytes": len(payload), "text": None, "is_cut": True}
    assert served.api(f"job?id={id}&large=1")["result"]["text"] == payload[:64 << 10]
    assert redis.client.info("stats")["total_net_output_bytes"] - before < 300_000


def test_an_empty_selector_is_refused(site, redis):
    id = site.push(delay="1h")
    served = Served(site)
    for key in ("state", "queue", "handler", "group", "error", "cause", "run", "step", "since"):
        assert key in served.api(f"rehearsal?action=purge&{key}=", 400)["error"]
        assert key in served.api("jobs/matching", 400, action="purge", until="0s", **{key: ""})["error"]
    assert served.api("jobs?state=dead&cause=")["rows"] == [] and site.job(id)["state"] == "delayed"
