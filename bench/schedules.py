"""What 100,000 schedules cost while none is due, and what they do to other work when all are due at once."""
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from workflows import MAX_CALL_MS, Site, new_site

COUNT = int(os.environ.get("SCHEDULES", 100_000))
SETS_A_SECOND = int(os.environ.get("SETS_A_SECOND", 4000))
MAX_LATE_MS = 1000.0
CONFIG = """
[pool]
min_workers = 2
max_workers = 2
[handlers.flood]
command = {command}
mode = "warm"
[handlers.probe]
command = {command}
mode = "warm"
[schedules.tick]
every = "250ms"
handler = "probe"
queue = "probes"
overlap = true
"""


def serve() -> None:
    with open(4, "w") as replies:
        for job in map(json.loads, open(3, "rb")):
            print(json.dumps({"id": job["id"], "ok": True, "result": time.time() * 1000}), file=replies, flush=True)


def set_all(site: Site, every: str) -> None:
    for first in range(0, COUNT, 100):
        pipeline = site.redis.pipeline(transaction=False)
        for number in range(first, min(first + 100, COUNT)):
            pipeline.execute_command("FCALL", "queue_schedule_set", 1, "{queue}", f"report:{number}", "flood",
                                     '{"kind":"daily"}', "every", every, "group", f"tenant:{number}")
        pipeline.execute()


def fired(site: Site) -> int:
    status = json.loads(site.redis.execute_command("FCALL", "queue_2_schedule_status", 1, "{queue}"))
    return int(status["fired"] - status["configured"][0]["fired"])


def delay_ms(site: Site, id: str, since: str) -> float:
    while True:
        flat = site.redis.execute_command("FCALL", "queue_job", 1, "{queue}", id)
        job = dict(zip(map(bytes.decode, flat[::2]), flat[1::2]))
        if job["result"]:
            return float(job["result"]) - float(job[since])
        time.sleep(0.01)


def watch(site: Site, title: str, is_over: Callable[[], bool]) -> bool:
    """Pushes a job every 50 ms, and prints how late those and the firings of `tick` started."""
    site.redis.slowlog_reset()
    began, cpu, pushed = time.time(), site.redis.info()["used_cpu_user"], []
    while not is_over():
        pushed.append(site.redis.execute_command("FCALL", "queue_push", 1, "{queue}", "probe", "", "queue", "probes"))
        time.sleep(0.05)
    seconds, cpu, longest = time.time() - began, site.redis.info()["used_cpu_user"] - cpu, site.longest_call_ms()
    ticks = [delay_ms(site, job["id"], "scheduled_at_ms")
             for job in json.loads(site.queue("jobs", "--queue", "probes", "--limit", "100000", "--json"))
             if (job["scheduled_at_ms"] or 0) >= began * 1000 - 100]
    pushes = [delay_ms(site, id, "pushed_at_ms") for id in pushed]
    figures = [seconds, 100 * cpu / seconds, longest, statistics.median(pushes), max(pushes), max(ticks)]
    print(f"{title:<16}" + "".join(f"{figure:>15.1f}" for figure in figures), flush=True)
    return longest <= MAX_CALL_MS and max(*pushes, *ticks) <= MAX_LATE_MS


def for_a_while() -> Callable[[], bool]:
    end = time.time() + 3
    return lambda: time.time() > end


def measure(site: Site) -> bool:
    columns = ("seconds", "Redis CPU %", "longest call", "push, median", "push, worst", "firing, worst")
    print(f"{'times in ms':<16}" + "".join(f"{name:>15}" for name in columns))
    met = watch(site, "no schedules", for_a_while())
    # An interval as long as the time since 1970 fires once, at that time.
    empty, due_at = site.info("used_memory"), int(time.time() + 6 + COUNT / SETS_A_SECOND)
    set_all(site, f"{due_at}s")
    held = site.info("used_memory") - empty
    assert time.time() < due_at - 5, "setting them took too long; lower SETS_A_SECOND"
    time.sleep(due_at - 4 - time.time())
    met &= watch(site, "none due", for_a_while())
    time.sleep(max(0, due_at - time.time()))
    met &= watch(site, "all due", lambda: fired(site) >= COUNT)
    print(f"\n{COUNT:,} schedules take {held / COUNT:.0f} bytes each.")
    print(f"No call over {MAX_CALL_MS:g} ms, and nothing later than {MAX_LATE_MS:g} ms:", "met" if met else "MISSED")
    return met


def main(program: Path) -> int:
    with new_site(program) as site:
        command = json.dumps([sys.executable, __file__, "--serve"])
        (site.folder / "queue.toml").write_text(CONFIG.format(command=command))
        with subprocess.Popen([*site.command, "work", "--log-level", "warn"], cwd=site.folder) as pool:
            try:
                site.queue("push", "probe", "--wait")
                return 0 if measure(site) else 1
            finally:
                pool.terminate()


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve()
    else:
        sys.exit(main(Path(sys.argv[1]).resolve()))
