"""A job's own size, its payload and its result are all admitted as memory."""
import json
import re
import sys
import time
from pathlib import Path

import pytest

from harness import EXEC, WARM, descendants, peak_concurrency, wait_until
from web import Served

MIB = 1 << 20
modes = pytest.mark.parametrize("mode", [EXEC, WARM, WARM + "\nconcurrency = 8"], ids=["exec", "warm", "concurrent"])


def configure(site, limit_mib, handler=EXEC, file="queue.toml"):
    return site.configure(f'[memory]\nlimit = "{limit_mib}MiB"\n[handlers.job]\n{handler}', file=file)


def test_a_size_is_pushed_in_every_way_and_shown(site):
    site.configure()
    ids = [site.run("push", "job", "--memory", "1.5 GiB").stdout.strip(), site.push(memory="1536M"),
           site.push(memory=1536 * MIB),
           site.redis.call("FCALL", "queue_push", 1, "{queue}", "job", "", "memory", "1.5g")]
    assert {site.job(id)["memory_bytes"] for id in ids} == {1536 * MIB}
    assert len({id[13:] for id in ids}) == 1  # one lane
    assert re.search(r"memory +1.5GiB", site.run("job", ids[0]).stdout)
    fields = site.redis.call("FCALL", "queue_job", 1, "{queue}", ids[0])
    assert fields[fields.index("memory_bytes") + 1] == str(1536 * MIB)
    for size in ("0", "lots", "65TiB"):
        assert "--memory" in site.run("push", "job", "--memory", size, status=2).stderr


@modes
def test_jobs_are_admitted_by_their_own_sizes(site, mode):
    configure(site, 600, mode)
    site.work("--workers", 6)
    site.push_many([{"payload": {"gate": "small"}, "memory": "10MiB"}] * 3)
    large = site.push_many([{"payload": {"gate": "large", "tag": "large"}, "memory": "300MiB"}] * 3)
    site.wait_runs(4)
    assert "declares 300MiB" in site.wait_reason(large[-1], "memory")["message"]
    site.overtake(memory="10MiB")
    site.open_gate("large")
    site.wait_counts(succeeded=4)
    assert peak_concurrency([run for run in site.runs() if run.tag == "large"]) == 1


@modes
def test_a_jobs_own_size_stands_in_place_of_what_its_handler_declares(site, mode):
    configure(site, 300, f'{mode}\nmemory = "2GiB"')
    plain, sized = site.push(), site.push(memory="50MiB")
    site.drain("--min-workers", 0)
    assert [site.job(id)["state"] for id in (plain, sized)] == ["waiting", "succeeded"]


def test_a_job_too_large_for_every_pool_waits_aside_until_a_larger_comes(site):
    configure(site, 400)
    large, behind = site.push_many([{"memory": "500MiB"}, {"memory": "300MiB"}])
    site.drain()
    assert site.job(behind)["state"] == "succeeded"
    served = Served(site, "--workers", 1)
    assert "too much for every pool" in site.wait_reason(large, "memory")["message"]
    assert site.status()["queues"]["default"]["claimable"] == 0
    assert large in site.run("status").stdout
    assert "never_admitted" in site.run("doctor", "--json", status=1).stdout
    site.push_many([{"payload": {"gate": "never"}}] * 3)
    served.wait_metrics({'waiting_by_reason{queue="default",reason="memory"}': 1,
                         'waiting_by_reason{queue="default",reason="pool_full"}': 2})
    for figures in (served.metrics(), site.json("sizing")["supervisors"][0]):
        assert 300 * MIB < figures["largest_job_bytes"] < 400 * MIB
    site.work("--config", configure(site, 800, file="large.toml"))
    site.wait_state(large, "succeeded")


def test_a_job_whose_payload_does_not_fit_says_so(site):
    configure(site, 300)
    site.work("--workers", 2)
    first = site.push({"gate": "go"}, memory="245MiB")
    site.wait_state(first, "running")
    id = site.run("push", "job", "-", stdin=b'{"pad":"%s"}' % (b"x" * 12 * MIB)).stdout.strip()
    wait_until(lambda: site.wait_reason(id, "memory")["message"], lambda message: "payload of 12MiB" in message)
    site.open_gate("go")
    site.wait_counts(succeeded=2)


def test_a_job_that_needs_all_the_memory_is_not_crowded_out_by_its_own_payload(site):
    configure(site, 200, 'command = "wc -c"')
    supervisor = site.work("--workers", 1)
    most = wait_until(lambda: site.pool(supervisor)["largest_job_bytes"])
    for _ in range(3):
        site.run("push", "job", "-", "--memory", most - 8 * MIB, stdin=b"x" * (15 * MIB))
    site.wait_counts(succeeded=3)
    assert site.redis.client.info("stats")["total_net_output_bytes"] < 4 * 15 * MIB


def test_a_job_that_outgrows_its_own_size_leaves_the_profile_alone(site):
    configure(site, 300)
    ids = site.push_many([{"payload": {"hold_mib": 150, "sleep": 0.5}, "memory": "10MiB"}] * 2)
    site.drain("--workers", 2)
    assert any(site.job(id)["reached_bytes"] for id in ids)
    assert not site.status()["handlers"]["job"]["profile"]["peak_bytes"]


def test_a_shed_job_keeps_the_size_that_it_reached(site):
    configure(site, 300)
    site.push_many([{}] * 4)
    site.drain()
    ids = site.push_many([{"payload": {"hold_mib": 150, "sleep": 0.5}}] * 2)
    site.drain("--workers", 2)
    jobs = [site.job(id) for id in ids]
    assert all(job["state"] == "succeeded" and job["attempts"] == 1 for job in jobs)
    assert all(bool(job["interruptions"]) == bool(job["reached_bytes"]) for job in jobs)


def peak_mib_of(command):
    def anonymous_kib(pid):
        try:
            return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        except (OSError, TypeError):
            return 0

    most = 0
    while command.process.poll() is None:
        most = max(most, sum(map(anonymous_kib, [command.pid, *descendants(command.pid)])))
        time.sleep(0.005)
    return most / 1024


def test_large_payloads_stay_within_the_limit(site):
    configure(site, 150, 'command = "sleep 0.3; wc -c"')
    for _ in range(12):
        site.run("push", "job", "-", stdin=b"x" * (15 * MIB))
    supervisor = site.start("work", "--once", "--workers", 12)
    assert peak_mib_of(supervisor) <= 150 and "shed" not in supervisor.log()
    site.wait_counts(succeeded=12)


LARGE_REPLIES = """
import json, os
for line in open(3):
    job = json.loads(line)
    os.write(4, b'{"id":"%s","ok":true,"result":"' % job["id"].encode())
    for _ in range(job["payload"] // 65536):
        os.write(4, b"x" * 65536)
    os.write(4, b'"}\\n')
"""


@pytest.mark.parametrize("handler", [
    'command = "sleep 0.2; head -c $(cat) /dev/zero"',
    f'mode = "warm"\ncommand = {json.dumps([sys.executable, "-I", "-S", "-c", LARGE_REPLIES])}'], ids=["exec", "warm"])
def test_large_results_after_small_ones_stay_within_the_limit(site, handler):
    site.configure(f'[retention]\nsucceeded = 0\n[memory]\nlimit = "200MiB"\n'
                   f'[handlers.job]\nmax_attempts = 1\n{handler}')
    site.push_many([{"payload": 1}] * 24 + [{"payload": 15 * MIB}] * 16)
    assert peak_mib_of(site.start("work", "--once", "--workers", 12)) <= 200
    site.wait_counts(succeeded=40)
