"""Dead jobs stay until someone says otherwise, and whoever runs into them is told what they hold."""
import re
import signal

from harness import WARM, wait_until

DIES = {"reply": {"ok": False, "retry": False, "error": "no"}}
HANDLER = f"[handlers.job]\n{WARM}\n"


def test_they_outlast_other_records_until_retention_dead_is_set(site):
    site.configure(HANDLER + "[retention]\nsucceeded = '1ms'")
    pool = site.work()
    dead = site.push(DIES, order="k")
    behind = site.push(order="k")
    site.wait_state(dead, "dead")
    site.push()
    site.wait_counts(succeeded=1)
    wait_until(lambda: [job["id"] for job in site.json("jobs")] == [dead, behind])
    site.configure(HANDLER + "[retention]\ndead = '200ms'")
    pool.signal(signal.SIGHUP)
    site.wait_state(behind, "succeeded")
    site.wait_state(site.push(DIES | {"gate": "go"}), "running")
    site.open_gate("go")
    site.wait_counts(dead=0, running=0)
    assert site.status()["dead_bytes"] == 0


def test_long_histories_expire_fewer_to_a_call(site):
    config = f"[handlers.job]\n{WARM}\nconcurrency = 16\nmax_attempts = 11\nbackoff = '1ms'\n"
    site.configure(config)
    pool = site.work("--workers", 1)
    site.push_many([{"payload": {"reply": {"ok": False, "error": "x"}}}] * 64)
    site.wait_counts(dead=64)
    site.configure(config + "[retention]\ndead = '1ms'")
    expired_by_call = [0]
    with site.redis.client.monitor() as monitor:
        pool.signal(signal.SIGHUP)
        site.wait_counts(dead=0)
        site.redis.call("ECHO", "end")
        while (words := monitor.next_command()["command"].split()) != ["ECHO", "end"]:
            if words[0] == "FCALL":
                expired_by_call.append(0)
            elif words[:2] == ["ZREM", "{queue}:died"]:
                expired_by_call[-1] += len(words) - 2
    assert sum(expired_by_call) == 64 and max(expired_by_call) <= 32


def test_a_full_redis_names_them_and_the_command_that_frees_it(site):
    site.configure(HANDLER)
    site.push_many([{"payload": DIES | {"tag": "x" * 100_000}}] * 40)
    site.drain()
    assert 4_000_000 < site.status()["dead_bytes"] < 4_100_000
    site.redis.call("CONFIG", "SET", "maxmemory", site.redis.client.info("memory")["used_memory"] - 1_500_000)
    refusal = site.run("push", "job", status=3).stderr
    assert "40 dead jobs, in 3.8" in refusal
    wait_until(lambda: site.run("doctor", status=None).stdout, lambda text: re.search(r"warning .* 40 jobs that", text))
    site.run(*re.search(r"`queue (purge .*?)`", refusal)[1].split())
    site.push()
