"""Limits, the order of queues, and batches, as handlers see them."""
import pytest

from harness import EXEC, WARM, peak_concurrency, wait_until


def order(site, key):
    return "".join(getattr(run, key) for run in site.runs())


def teach_that_jobs_are_quick(site, handler="job"):
    """Workers take jobs ahead only from a handler that they have measured."""
    site.push_many([{"handler": handler, "payload": {}}] * 300)
    site.drain("--workers", 1)
    (site.folder / "journal").write_text("")


def push_to_booted_pool(site, jobs):
    """A handler that is slow to boot would lose its turn. Returns once the jobs, of handlers a and b, have run."""
    site.work("--workers", 1)
    for handler in "ab":
        site.overtake(handler)
    site.run("pause", "--queue", "default")
    site.push_many(jobs)
    site.run("resume", "--queue", "default")
    site.wait_runs(len(jobs))


@pytest.mark.parametrize("mode", [EXEC, f"{WARM}\nconcurrency = 8"], ids=["exec", "warm"])
def test_a_limit_and_a_budget_fill_and_hold_over_two_supervisors(site, mode):
    site.configure(f"[groups.g]\nconcurrency_limit = 2\n[queues.default]\ncost_budget = 7\n[handlers.job]\n{mode}")
    for _ in range(2):
        site.work("--workers", 3)
    site.push_many([{"payload": {"gate": "go", "tag": [1, 1]}, "group": "g"}] * 3)
    site.wait_runs(2)
    site.push_many({"payload": {"gate": "go", "sleep": 0.02, "tag": [0, cost]}, "cost": cost}
                   for cost in [5, 3, 1, 7] * 4)
    site.wait_runs(3)
    site.overtake(cost=0)
    assert len(site.runs()) == 3
    site.open_gate("go")
    site.wait_counts(succeeded=20)
    assert peak_concurrency(site.runs(), lambda run: run.tag[0]) == 2
    assert peak_concurrency(site.runs(), lambda run: run.tag[1]) == 7


def test_batches_never_pass_a_limit(site):
    site.configure(f"[handlers.job]\n{WARM}\nconcurrency = 16\nconcurrency_limit = 3\nthroughput = 64")
    teach_that_jobs_are_quick(site)
    site.push_many([{"payload": {"sleep": 0.002}}] * 300)
    site.drain("--workers", 3)
    assert len(site.runs()) == 300 and peak_concurrency(site.runs()) == 3


@pytest.mark.parametrize("mode", [EXEC, WARM], ids=["exec", "warm"])
def test_strict_queues_are_emptied_in_order(site, mode):
    site.configure(f"[handlers.job]\n{mode}")
    site.push_many({"queue": queue, "priority": priority} for queue, priority in [("c", 0), ("b", 9), ("a", 0)] * 4)
    site.drain("--workers", 1, "--queue", "a,b")
    assert order(site, "queue") == "aaaabbbb"


def test_a_blocked_queue_does_not_hold_up_the_next(site):
    site.configure("[queues.a]\nconcurrency_limit = 1")
    site.push_many([{"queue": "a", "payload": {"gate": "never"}}] * 2)
    site.work("--workers", 2, "--queue", "a,b")
    site.wait_state(site.push(queue="b"), "succeeded")


@pytest.mark.parametrize("flags, share", [(["--queue", "a=3,b=1"], 3 / 4), ([], 1 / 2)], ids=["weights", "in turn"])
@pytest.mark.parametrize("throughput, jobs, slack", [(1, 20, 1), ('"auto"', 1000, 100)], ids=["singly", "in batches"])
def test_queues_get_their_shares(site, flags, share, throughput, jobs, slack):
    site.configure(f"[handlers.job]\n{WARM}\n[pool]\nthroughput = {throughput}")
    site.push_many([{"queue": "a"}] * jobs + [{"queue": "b"}] * jobs)
    site.drain("--workers", 1, *flags)
    assert order(site, "queue")[:jobs].count("a") == pytest.approx(jobs * share, abs=slack)
    assert len(site.runs()) == 2 * jobs


def test_groups_take_exact_turns_with_a_throughput_of_1(site):
    site.configure(f"[handlers.job]\n{WARM}\n[pool]\nthroughput = 1")
    site.push_many({"group": group, "payload": {"tag": group}} for group in "aaaaaabbbccc")
    site.drain("--workers", 1)
    assert order(site, "tag") == "abcabcabcaaa"


@pytest.mark.parametrize("mode", [EXEC, WARM], ids=["exec", "warm"])
def test_throughput_is_a_handlers_turn_and_its_own_wins(site, mode):
    site.configure(f"[pool]\nthroughput = 2\n[handlers.a]\n{mode}\nthroughput = 4\n[handlers.b]\n{mode}")
    push_to_booted_pool(site, [{"handler": "a"}] * 8 + [{"handler": "b"}] * 4)
    assert order(site, "handler") == "aaaabbaaaabb"


def test_a_flood_of_one_warm_handler_leaves_another_its_turn(site):
    site.configure(f"[handlers.a]\n{WARM}\nconcurrency = 4\n[handlers.b]\n{WARM}")
    push_to_booted_pool(site, [{"handler": "a", "payload": {"sleep": 0.005}}] * 300 + [{"handler": "b"}])
    assert order(site, "handler").index("b") < 100


def test_jobs_taken_behind_a_slow_one_are_given_back_whole(site):
    site.configure(f"[handlers.job]\n{WARM}\nthroughput = 32\nmax_attempts = 1")
    teach_that_jobs_are_quick(site)
    _, *quick = site.push_many([{"payload": {"gate": "never"}}] + [{}] * 10)
    site.work("--workers", 1)
    site.wait_runs(1)
    wait_until(lambda: site.status()["jobs"]["running"] == 1)
    site.work("--workers", 1)
    site.wait_counts(succeeded=310)
    assert [run.id for run in site.runs()[1:]] == quick
    assert {(job["attempts"], job["interruptions"]) for job in map(site.job, quick)} == {(1, 0)}


def test_jobs_taken_ahead_lose_nothing_when_the_process_dies(site):
    site.configure(f"[handlers.job]\n{WARM}\nthroughput = 32\nmax_attempts = 1")
    teach_that_jobs_are_quick(site)
    site.push_many([{"payload": {"exit": 1}}] + [{}] * 10)
    site.drain("--workers", 1)
    assert site.status()["jobs"].items() >= {"succeeded": 310, "dead": 1}.items()
