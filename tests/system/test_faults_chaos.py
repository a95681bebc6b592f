"""A short chaos run, and proof that its audit notices each kind of breach."""
from copy import deepcopy
from dataclasses import replace

from chaos.audit import audit
from chaos.evidence import LimitChange, Message, Trouble
from chaos.forgetting import made_at, without_the_vanished
from chaos.timing import recorded_runs, runs_by_key
from chaos.trial import run_trial
from chaos.workload import EACH_TENANT, SLOW, Size


def a_success(evidence):
    """One that no rollback can have touched."""
    return next(run for run in evidence.runs
                if run.succeeded and run.id in evidence.first_seen and run.serial in evidence.accepted
                and all(rollback.has_finished(run.id) or made_at(run.id) > rollback.ended + 10
                        for rollback in evidence.rollbacks))


def lose_a_job(evidence):
    del evidence.records[a_success(evidence).id]


def push_twice(evidence):
    evidence.runs.append(replace(a_success(evidence), id="0" * 28))


def invent_a_result(evidence):
    id = a_success(evidence).id
    evidence.records[id] = evidence.first_seen[id] = replace(evidence.records[id], result='"nobody"')


def overwrite(evidence):
    id = a_success(evidence).id
    evidence.first_seen[id] = replace(evidence.first_seen[id], result='"earlier"')


def count_twice(evidence):
    evidence.counts["succeeded"] += 1


def run_twice(evidence):
    evidence.runs += [a_success(evidence)] * 100


def drop_an_item(evidence):
    evidence.workflows[next(iter(evidence.workflow_ends))] += 2


def a_cleanup(evidence, handler):
    return next(run for run in without_the_vanished(evidence).runs if run.handler == handler)


def tell_twice(evidence):
    evidence.runs.append(replace(a_cleanup(evidence, "tell"), id="0" * 28))


def skip_a_compensation(evidence):
    id = a_cleanup(evidence, "undo").id
    evidence.runs = [run for run in evidence.runs if run.id != id]


def pass_a_limit(evidence):
    evidence.runs += [replace(a_success(evidence), handler="slow", host=f"extra {number}", started=1, last_alive=9)
                      for number in range(SLOW.max + 1)]


def crowd_a_tenant(evidence):
    evidence.runs += [replace(a_success(evidence), group="tenant:999", started=1, last_alive=9)] * (EACH_TENANT.max + 1)


def runs_with(option, evidence):
    """Of the busiest key, oldest job first."""
    by_key = runs_by_key(list(recorded_runs(evidence).values()), evidence)
    return sorted(max((runs for key, runs in by_key.items() if key.startswith(option)), key=len),
                  key=lambda run: run.id)


def overtake(evidence):
    evidence.runs.append(replace(runs_with("order", evidence)[-1], name="early", started=1, last_alive=2))


def overlap(evidence):
    evidence.runs += [replace(runs_with("debounce", evidence)[0], started=1, last_alive=2)] * 2


def lose_a_change(evidence):
    run, serial = runs_with("debounce", evidence)[0], max(evidence.accepted) + 1
    evidence.accepted |= {run.serial: run.id, serial: run.id}
    evidence.timed[serial], evidence.pushed_between[serial] = evidence.timed[run.serial], (1, 2)


def start_late(evidence):
    run = a_success(evidence)
    evidence.timed[run.serial] = {"expires": 1}
    evidence.runs.append(replace(run, started=run.started + 3600, last_alive=run.started + 3601))


def fire_twice(evidence):
    evidence.firings.append(evidence.firings[0])


def drop_firings(evidence):
    free = [firing for firing in evidence.firings if firing.schedule == "free"]
    evidence.firings = [free[0], free[-1]]


def overlap_firings(evidence):
    evidence.firing_runs = [replace(run, last_alive=run.last_alive + 1) for run in evidence.firing_runs]


def ignore_a_lower_limit(evidence):
    evidence.limit_changes.append(LimitChange("changing:own", 1, began=1, ended=2, confirmed=True))
    evidence.runs += [replace(a_success(evidence), group="changing:own", started=5, last_alive=9)] * 2


def lose_a_limit(evidence):
    evidence.final_limits["changing:plan"] = 2


def lose_a_message(evidence):
    evidence.messages["lost"] = Message([(1, 2)])


def move_twice(evidence):
    next(message for message in evidence.messages.values() if message.first_jobs).first_jobs *= 3


def is_over_a_limit(evidence, freeze):
    spoilt = deepcopy(evidence)
    pass_a_limit(spoilt)
    spoilt.freezes.append(freeze)
    return any(breach.startswith("limit passed") for breach in audit(spoilt))


def test_a_short_run_is_clean_and_its_audit_can_fail(site):
    evidence = run_trial(site, seed=6, size=Size(jobs=2000, workflows=12, faults=16), log=print)
    assert audit(evidence) == []
    assert evidence.rollbacks and evidence.counts["cancelled"]
    assert any(change.confirmed for change in evidence.limit_changes)
    assert len(evidence.accepted) >= 2000 and any(record.interruptions for record in evidence.records.values())

    for spoil, word in [(lose_a_job, "lost"), (push_twice, "pushed twice"), (invent_a_result, "false outcome"),
                        (overwrite, "overwritten"), (count_twice, "miscounted"), (run_twice, "run twice"),
                        (drop_an_item, "wrong workflow"), (pass_a_limit, "limit passed"),
                        (fire_twice, "fired twice"), (drop_firings, "firing dropped"),
                        (overlap_firings, "firings overlap"),
                        (crowd_a_tenant, "limit passed: tenant:999"), (overtake, "out of order"), (overlap, "overlap"),
                        (lose_a_change, "change lost"), (start_late, "started after its expiry"),
                        (tell_twice, "wrong on_failure"), (skip_a_compensation, "wrong compensations"),
                        (ignore_a_lower_limit, "limit passed: changing:own"), (lose_a_limit, "limit lost"),
                        (lose_a_message, "message lost"), (move_twice, "moved twice")]:
        spoil(spoilt := deepcopy(evidence))
        assert any(breach.startswith(word) for breach in audit(spoilt)), word
    assert not is_over_a_limit(evidence, Trouble("extra 0", began=0.5, ended=5))
    assert is_over_a_limit(evidence, Trouble("extra 0", began=0.5, ended=0.9))
    assert is_over_a_limit(evidence, Trouble("another host", began=0.5, ended=5))
