"""A run advances exactly once for each step, whatever is killed and however full Redis is."""
import os
import random
import signal
import time

from flows import EACH, KIDS, does, handler, workflow
from harness import wait_until

ROUNDS = 25


def test_runs_advance_exactly_once_while_supervisors_and_workers_are_killed(flows, site):
    count = ("{'n': p['n'] + 1, 'kids': [{'items': [p['n']] * 3}], "
             f"'_next_step': 'kids' if p['n'] < {ROUNDS} else 'end'}}")
    steps = does("count"), KIDS, does("add"), 'name = "end", end = true'
    flows.configure(workflow("w", *steps), workflow("kid", EACH), handler("count", count, "warm"),
                    handler("add", "{'sum': p['sum'] + sum(p['out'][0]['out']), '_next_step': 'count'}", "warm"),
                    handler("each", "time.sleep(0.01) or p['item']", "warm"), lease="2s")
    ids = [flows.start({"n": 0, "sum": 0}) for _ in range(6)]
    dice = random.Random(6)
    fleet = [site.work("--workers", 2) for _ in range(2)]
    for kill in range(10):
        wait_until(flows.log, lambda log: len(log) >= (kill + 1) * 60)
        time.sleep(dice.random() / 50)
        at = dice.randrange(2)
        if kill % 2 and (workers := site.pool(fleet[at])["workers"]):
            os.kill(workers[0]["pid"], signal.SIGKILL)
        else:
            fleet[at].signal(signal.SIGKILL)
            fleet[at].wait()
            fleet[at] = site.work("--workers", 2)
    for id in ids:
        run = flows.wait(id)
        used = {name: each["used"] for name, each in run["budget"].items()}
        assert (run["state"]["n"], run["state"]["sum"]) == (ROUNDS + 1, 3 * sum(range(ROUNDS)))
        assert (used["max_transitions"], used["max_started_workflows"]) == (3 * ROUNDS + 2, ROUNDS)
        assert used["max_cost_units"] == 5 * ROUNDS + 1
    assert site.status()["jobs"]["succeeded"] == len(ids) * (5 * ROUNDS + 1)


def test_a_fan_out_whose_maker_is_killed_midway_is_finished_by_another(flows, site):
    flows.configure(workflow("w", EACH, max_for_each_items=100_000), handler("each"))
    site.write("state.json", f'{{"items": {list(range(60_000))}}}')
    maker = site.start("workflow", "start", "w", "-", under=["sh", "-c", 'exec "$@" < state.json', "sh"])
    wait_until(lambda: site.redis.client.keys("{queue}:work:*"))
    maker.signal(signal.SIGKILL)
    maker.wait()
    assert site.status()["jobs"]["waiting"] < 60_000
    site.drain("--queue", "elsewhere")
    assert site.status()["jobs"]["waiting"] == 60_000


def test_a_full_redis_refuses_starts_but_lets_runs_finish(flows, site):
    flows.configure("[queues.default]\nmax_waiting = 1\n", handler("each", "p['item']"), workflow("kid", EACH),
                    workflow("w", 'name = "ask", on = { go = "kids" }', KIDS))
    id = flows.start({"kids": [{"items": [1, 2, 3]}]})
    site.redis.client.config_set("maxmemory", 1)
    flows.run("start", "w", status=3)
    flows.run("signal", id, "go")
    assert flows.finish(id)["state"]["out"][0]["out"] == [1, 2, 3]
    flows.run("purge", id)


def test_items_get_no_state_that_redis_has_forgotten(flows, site):
    flows.configure(workflow("w", does("draft"), EACH), handler("each", "p['state']['text'][0]", "warm"),
                    handler("draft", "{'text': ('b' if is_open('again') else 'a') * 100_000}"))
    site.run("pause", "--queue", "default")
    supervisor = site.work("--workers", 1)
    wait_until(lambda: site.pool(supervisor)["workers"])
    id = flows.start({"items": [1, 2]})
    site.redis.copy_keys_to(1)
    site.run("resume", "--queue", "default")
    assert flows.wait(id)["state"]["out"] == ["a", "a"]
    site.open_gate("again")
    site.redis.call("SWAPDB", 0, 1)
    site.run("resume", "--queue", "default")
    assert flows.wait(id)["state"]["out"] == ["b", "b"]
