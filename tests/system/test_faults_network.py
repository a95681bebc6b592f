"""Partitions, half-open connections and lost replies."""
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

from faults import MODES, handler, outcome, parent_of, wait_all_done
from harness import WARM, is_running, wait_until, wait_until_gone
from harness.network import Network
from harness.signals import family, send
from store_calls import store_calls


@pytest.fixture
def network(site):
    network = Network(site.redis)
    yield network
    network.close()


def work_through(site, network, *flags):
    return site.work("--redis", network.url, *flags)


def wait_back_in_fleet(site, supervisor):
    """Its log need not say so, since a join that it had given up on may be the one that makes the new lease."""
    wait_until(lambda: site.pool(supervisor))


@MODES
@pytest.mark.parametrize("sides", [(), ("supervisor",)], ids=["host", "supervisor"])
def test_a_host_that_is_cut_off_passes_no_limit_and_goes_back_to_work(site, network, mode, sides):
    site.configure(handler(mode, concurrency_limit=1), lease="3s")
    island = work_through(site, network, "--workers", 2)
    id = site.push({"gate": "go"})
    (first,) = site.wait_runs(1)
    other = site.work()
    network.cut(*sides)
    if sides:  # its own workers are in touch, and would take the job again if they ignored the lease
        site.push({"gate": "go"})
    second = site.wait_runs(2)[1]
    assert not is_running(first.pid) and second.pid in family(other)
    network.heal()
    island.wait_log("the store answers")
    site.wait_heartbeats()
    assert (site.status()["jobs"]["running"], len(site.runs())) == (1, 2)
    site.open_gate("go")
    assert outcome(site, id) == (1, 1)
    other.stop()
    site.push()
    wait_all_done(site, 2 + len(sides))


@pytest.mark.parametrize("keyed", [{"order": "k"}, {"debounce": "k", "delay": 0}], ids=["order", "debounce"])
def test_a_host_that_is_cut_off_ends_a_job_that_has_a_key_to_itself(site, network, keyed):
    site.configure(lease="2s")
    work_through(site, network)
    id = site.push({"gate": "go"}, **keyed)
    (first,) = site.wait_runs(1)
    follower = site.push(**keyed)
    site.work()
    network.cut()
    site.wait_runs(2)
    assert not is_running(first.pid)
    site.open_gate("go")
    assert [run.id for run in site.wait_runs(3)] == [id, id, follower]


def test_a_job_that_ignores_term_is_gone_before_its_lease_is(site, network):
    site.configure("""
        [queues.default]
        cost_budget = 1
        [handlers.job]
        command = "trap '' TERM; exec 9>lock; flock -n 9 || echo >>overlap; [ -e again ] && exit; : >again; sleep 600"
    """, lease="3s")
    work_through(site, network)
    id = site.push()
    wait_until((site.folder / "again").exists)
    site.work()
    network.cut()
    assert outcome(site, id) == (1, 1) and not (site.folder / "overlap").exists()


@MODES
def test_a_job_without_limits_runs_on_until_it_is_known_to_be_another_s(site, network, mode):
    site.configure(handler(mode), lease="3s")
    work_through(site, network)
    id = site.push({"gate": "go"})
    (first,) = site.wait_runs(1)
    site.work()
    network.cut()
    site.wait_runs(2)
    assert is_running(first.pid)
    network.heal()
    wait_until_gone([first.pid])
    site.open_gate("go")
    assert outcome(site, id) == (1, 1)
    wait_all_done(site, 1)


def test_a_job_that_comes_back_to_the_worker_it_was_taken_from_has_its_outcome_kept(site, network):
    site.configure("""
        [handlers.job]
        mode = "warm"
        concurrency = 2
        command = ["sh", "handler.sh"]
    """, lease="3s")
    site.write("handler.sh", """
        trap '' TERM
        read -r job <&3
        echo >>starts
        [ "$(wc -l <starts)" = 1 ] && exec sleep 600
        echo "${job%%,*}"',"ok":true}' >&4
    """)
    work_through(site, network, "--workers", 1)
    id = site.push()
    wait_until((site.folder / "starts").exists)
    site.work("--queue", "another")
    network.cut()
    site.wait_state(id, "waiting")
    network.heal()
    assert outcome(site, id) == (1, 1)


@MODES
def test_a_worker_that_is_cut_off_alone_keeps_its_job_and_its_outcome(site, network, mode):
    site.configure(handler(mode, concurrency_limit=1), lease="3s")
    work_through(site, network, "--workers", 1)
    id = site.push({"gate": "go"})
    site.wait_runs(1)
    site.work()
    network.cut("worker")
    site.open_gate("go")
    # A whole lease passes by the store's clock, and then a supervisor looks for leases that have run out.
    lease_end = max(end for _, end in site.redis.client.zrange("{queue}:leases", 0, -1, withscores=True))
    wait_until(lambda: site.redis.client.time()[0] * 1000 > lease_end)
    site.wait_heartbeats()
    assert site.job(id)["state"] == "running"
    network.heal()
    assert outcome(site, id) == (1, 0) and len(site.runs()) == 1


def test_workers_that_cannot_connect_say_so_once(site):
    site.configure(lease="1s")
    site.status()
    site.redis.call("ACL", "SETUSER", "pool", "on", ">old-secret", "~*", "&*", "+@all")
    supervisor = site.work("--min-workers", 0, "--max-workers", 1,
                           env={"QUEUE_REDIS_URL": site.redis.url.replace("//", "//pool:old-secret@")})
    site.redis.call("ACL", "SETUSER", "pool", "resetpass", ">new-secret")
    id = site.push()
    supervisor.wait_log("a worker cannot")
    site.redis.call("ACL", "LOG", "RESET")
    wait_until(lambda: sum(entry["count"] for entry in site.redis.client.acl_log()) >= 2)
    assert supervisor.log().count("a worker cannot") == 1
    site.redis.call("ACL", "SETUSER", "pool", ">old-secret")
    site.wait_state(id, "succeeded")


def test_a_claim_that_is_answered_after_its_lease_was_lost_starts_nothing(site, network):
    site.configure(handler(concurrency_limit=1), lease="3s")
    island = work_through(site, network, "--workers", 1)
    site.wait_state(site.push(), "succeeded")
    network.cut("worker", only_replies=True)
    id = site.push({"gate": "go"})
    site.wait_state(id, "running")
    network.cut("supervisor")
    site.work()
    site.wait_runs(2)
    network.heal("supervisor")
    wait_back_in_fleet(site, island)
    with store_calls(site) as calls:
        network.heal()
        # The worker makes these only after it has dealt with the late answer.
        assert "recover" in calls and "exchange" in calls
    site.wait_heartbeats()
    assert len(site.runs()) == 2 and "its lease was lost" not in island.log()


def test_a_thawed_worker_ends_a_limited_job_whose_lease_lapsed_without_asking_the_store(site, network):
    site.configure(handler(concurrency_limit=1), lease="1s")
    island = work_through(site, network, "--workers", 1)
    site.push({"gate": "go"})
    (first,) = site.wait_runs(1)
    worker = parent_of(first.pid)
    send([worker], SIGSTOP)
    network.cut()
    site.work()
    site.wait_runs(2)
    network.heal("supervisor")
    wait_back_in_fleet(site, island)
    send([worker], SIGCONT)
    wait_until_gone([first.pid])


def test_a_join_that_arrives_late_does_not_bring_back_old_limits(site):
    site.configure(handler(concurrency_limit=1))
    site.work()
    id, _ = site.redis.client.zrange("{queue}:leases", 0, 0, withscores=True)[0]
    (policy,) = site.redis.client.keys("{queue}:policy:*")
    stale = f'{{"digest":"{policy.split(":")[-1]}","without":[],"lease":9000,"beat":9,"draining":true,"number":0}}'
    assert site.redis.fcall("queue_2_join", id, stale) == ["again"]


@pytest.mark.parametrize("side", ["supervisor", "worker"])
def test_a_half_open_connection_is_replaced_in_time(site, network, side):
    site.configure(handler(concurrency_limit=1), lease="9s")
    supervisor = work_through(site, network, "--workers", 1)
    id = site.push({"gate": "go"})
    site.wait_runs(1)
    network.forget(side)
    if side == "supervisor":
        supervisor.wait_log("the store answers")
        assert "timed out after" in supervisor.log()
    site.open_gate("go")
    assert outcome(site, id) == (1, 0)
    site.wait_state(site.push(), "succeeded")


def test_a_worker_that_is_killed_during_a_partition_has_its_job_put_back_after_it(site, network):
    site.configure(handler(), lease="10m")
    supervisor = work_through(site, network, "--workers", 1)
    id = site.push({"gate": "go"})
    worker = parent_of(site.wait_runs(1)[0].pid)
    network.cut()
    send([worker], SIGKILL)
    supervisor.wait_log("worker died")
    site.open_gate("go")
    network.reset()
    network.heal()
    assert outcome(site, id) == (1, 1)


@pytest.mark.parametrize("call", [
    b"queue_2_policy_put", b"queue_2_join", b"queue_2_beat", b"queue_2_survey", b"queue_2_pending", b"queue_2_recover",
    b"queue_2_leave", b"SUBSCRIBE", b'"claim"', b"first result", b'"kind":"failed"', b'"kind":"dead"',
], ids=bytes.decode)
def test_a_lost_reply_runs_and_counts_nothing_twice(site, relay, call):
    site.configure(handler(concurrency_limit=1, max_attempts=2, backoff=0), url=relay.url)
    site.push_many({"payload": script} for script in [{"result": "first result"}, {"exit": 1, "attempts": 1},
                                                      {"exit": 65}, {}])
    # Another policy than the one that the push has published.
    site.configure(handler(concurrency_limit=2, max_attempts=2, backoff=0), url=relay.url)
    relay.lose_reply_to(call)
    site.drain("--min-workers", 0, "--max-workers", 1)
    status = site.status()
    assert relay.lost == 1 and status["supervisors"] == []
    assert {state: count for state, count in status["jobs"].items() if count} == {"succeeded": 3, "dead": 1}
    assert sorted(run.attempt for run in site.runs()) == [1, 1, 1, 1, 2]
    assert not any(job["interruptions"] for job in site.json("jobs"))


def test_a_lost_reply_to_a_release_counts_one_death(site, relay):
    site.configure(handler(WARM), url=relay.url)
    site.work("--workers", 1)
    id = site.push({"gate": "go"})
    worker = parent_of(site.wait_runs(1)[0].pid)
    relay.lose_reply_to(b"queue_2_release")
    send([worker], SIGKILL)
    site.wait_runs(2)
    site.open_gate("go")
    assert outcome(site, id) == (1, 1) and relay.lost == 1


@pytest.mark.parametrize("command, state, after", [("retry", "dead", "waiting"), ("cancel", "waiting", "cancelled")])
def test_a_command_whose_reply_was_lost_still_succeeds(site, relay, command, state, after):
    id = site.push({"exit": 65})
    if state == "dead":
        site.drain()
    relay.lose_reply_to(f"queue_2_{command}".encode())
    site.run(command, id)
    assert relay.lost == 1 and site.job(id)["state"] == after
