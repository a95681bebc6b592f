"""What tenants cost the store when they are on plans, and when their pushes name a provider."""
import argparse
import json
import statistics
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from scale import MAX_CALL_MS, Store, new_store

MAX_RATIO = 1.1
ROUNDS, JOBS_A_ROUND = 15, 200
# The policy of scale.py has only patterns as long as "tenant:".
LIMITS = {"wtenant:": 2, "lpro": 10, "wownkey:": 1, "gprovider": 3}


def call_all(store: Store, function: str, calls: Iterable[list[object]]) -> None:
    pipeline = store.client.pipeline(transaction=False)
    for arguments in calls:
        pipeline.execute_command("FCALL", "queue_" + function, 1, "{queue}", *arguments)
        if len(pipeline) == 1000:
            pipeline.execute()
    pipeline.execute()


def cycle_us(store: Store, running: list[str]) -> float:
    """Redis's CPU time for ending the oldest of the running jobs and claiming the next."""
    before = store.cpu_ms()
    for _ in range(JOBS_A_ROUND):
        ended = [running.pop(0), ""] if running else []
        while len(reply := store.call("exchange", store.request(claim=store.claimant(1)), *ended)) == 1:
            assert "again" in json.loads(reply[0]), "no job could start"
            ended = []
        running.append(reply[1][:13])
    return (store.cpu_ms() - before) * 1000 / JOBS_A_ROUND


def job_us(store: Store, tenants: range) -> float:
    """The same for one job of each tenant, with its push."""
    before, running = store.cpu_ms(), list[str]()
    for tenant in tenants:
        store.call("push", "free", "{}", "group", f"tenant:{tenant}")
    pushing = (store.cpu_ms() - before) * 1000 / JOBS_A_ROUND
    claiming = cycle_us(store, running)
    store.call("exchange", store.request(), running[0], "")
    return pushing + claiming


def reload_us(store: Store, number: int) -> float:
    before = store.cpu_ms()
    store.reload(LIMITS | {"lpro": 11 + number})
    return (store.cpu_ms() - before) * 1000


def measure_plans(program: Path, tenants: int) -> bool:
    with ExitStack() as stack:
        plain, planned = stores = [stack.enter_context(new_store(program)) for _ in range(2)]
        for store in stores:
            store.reload(LIMITS)
        cpu, memory = planned.cpu_ms(), planned.client.info("memory")["used_memory"]
        call_all(planned, "limit", (["group", f"tenant:{n}", "plan", "pro"] for n in range(tenants)))
        print(f"Putting a tenant on a plan: {(planned.cpu_ms() - cpu) * 1000 / tenants:.0f} us, "
              f"{(planned.client.info('memory')['used_memory'] - memory) / tenants:.0f} bytes")
        rounds = {
            "a job of a tenant not met before": [[job_us(store, range(n * JOBS_A_ROUND, (n + 1) * JOBS_A_ROUND))
                                                  for store in stores] for n in range(ROUNDS)],
            "a job of a busy tenant": [[job_us(store, range(JOBS_A_ROUND)) for store in stores] for _ in range(ROUNDS)],
            "a reload that changes the plan": [[reload_us(store, n) for store in stores] for n in range(ROUNDS)],
        }
    print(f"{'':34}{'no plans':>10}{f'{tenants:,} on plans':>19}")
    ratios = []
    for title, pairs in rounds.items():
        without, with_plans = (statistics.median(column) for column in zip(*pairs))
        ratios.append(statistics.median(after / before for before, after in pairs))
        print(f"{title:34}{without:>7.0f} us{with_plans:>16.0f} us   {ratios[-1]:.2f} times", flush=True)
    return max(ratios) <= MAX_RATIO


def measure_providers(program: Path, title: str, provider: str, tenants: int) -> bool:
    """Each tenant has two jobs, and `provider` may have {} for its number."""
    with new_store(program) as store:
        store.reload(LIMITS)
        call_all(store, "push", (["free", "{}", "group", f"tenant:{n}", "concurrency_group", provider.format(n)]
                                 for n in range(tenants) for _ in range(2)))
        running: list[str] = []
        while True:
            answer, *entries = store.timed("claim", "exchange", store.request(claim=store.claimant(256)))
            running += [entry[:13] for entry in entries]
            if not json.loads(answer):
                break
        cycle = statistics.median(cycle_us(store, running) for _ in range(min(ROUNDS, tenants // JOBS_A_ROUND)))
        longest = min(store.longest["claim"])
    print(f"{title}, {tenants:,} tenants: {cycle:.0f} us a claim; the longest {longest:.1f} ms", flush=True)
    return longest <= MAX_CALL_MS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built queue, whose function library is measured")
    parser.add_argument("--tenants", type=int, default=100_000)
    options = parser.parse_args()
    met = [measure_plans(options.program, options.tenants)]
    for title, provider in (("A key each", "ownkey:{}"), ("One full provider that the config lists", "provider"),
                            ("One that it does not list", "ownkey:shared")):
        met += [measure_providers(options.program, title, provider, count) for count in (1000, options.tenants)]
    print(f"At most {MAX_RATIO:g} times the cost with plans, and no claim over {MAX_CALL_MS:g} ms:",
          "met" if all(met) else "MISSED")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
