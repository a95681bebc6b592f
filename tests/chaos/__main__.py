"""Runs three supervisors under random faults, then audits what their handlers wrote down."""
import argparse
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import Site, processes

from .audit import audit, bound_by_limits, limited, peak, was_killed_too_often
from .evidence import Evidence
from .forgetting import known_to_the_store, without_the_vanished
from .trial import run_trial
from .workload import EACH_TENANT, LIMITS, Size


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def print_figures(evidence: Evidence) -> None:
    records = evidence.records.values()
    print(f"faults: {len(evidence.faults)}")
    for kind, count in sorted(Counter(evidence.faults).items()):
        print(f"  {kind}: {count}")
    print(f"jobs accepted: {len(evidence.accepted)}, and {len(evidence.workflow_ids())} workflow runs")
    kept = without_the_vanished(evidence)
    print(f"lost to {len(evidence.rollbacks)} rollbacks of Redis: {len(evidence.accepted) - len(kept.accepted)} jobs, "
          f"and {len(evidence.workflow_ids()) - len(kept.workflow_ids())} workflow runs")
    print(f"succeeded, with steps: {evidence.counts['succeeded']}")
    print(f"dead: {evidence.counts['dead']}, of which after five deaths: {sum(map(was_killed_too_often, records))}")
    with_option = Counter(option for job in evidence.timed.values() for option in job)
    print(f"pushes with an order key: {with_option['order']}; with a debounce key: {with_option['debounce']}; "
          f"with an expiry: {with_option['expires']}, of which expired: {evidence.counts['cancelled']}")
    told, undone = (len({run.id for run in kept.runs if run.handler == handler}) for handler in ("tell", "undo"))
    print(f"failed runs: {sum(fate != 'ships' for fate in kept.orders.values())}; on_failure jobs: {told}; "
          f"compensations: {undone}")
    print(f"starts: {len(evidence.runs)}; interruptions: {sum(record.interruptions for record in records)}")
    successes = Counter(run.id for run in evidence.runs if run.succeeded)
    print(f"jobs that ran to success more than once: {sum(count > 1 for count in successes.values())}")
    print(f"outcomes read both during and after the faults: {len(evidence.first_seen)}")
    print(f"jobs that schedules made: {len(evidence.firings)}")
    print(f"Sidekiq's jobs: {len(evidence.messages)}, "
          f"of which succeeded: {sum(message.succeeded for message in evidence.messages.values())}")
    print(f"changes of limits at run time: {len(evidence.limit_changes)}")
    print("most in use at once (and with the handlers of frozen hosts and of forgotten starts):")
    bound = bound_by_limits(known_to_the_store(evidence), evidence.freezes)
    for limit in LIMITS:
        print(f"  {limit.name}: {peak(limit, bound)[0]} of {limit.max} ({peak(limit, evidence.runs)[0]})")
    tenants = [peak(limit, runs)[0] for limit, runs in limited(bound) if limit not in LIMITS]
    print(f"  any of {len(tenants)} tenants: {max(tenants, default=0)} of {EACH_TENANT.max}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    parser.add_argument("--jobs", type=positive, default=20_000, help="default: %(default)s")
    parser.add_argument("--tenants", type=positive, default=Size.tenants, help="default: %(default)s")
    parser.add_argument("--workflows", type=int, default=100, help="runs of each of two; default: %(default)s")
    parser.add_argument("--faults", type=positive, default=60, help="about one a second; default: %(default)s")
    options = parser.parse_args()

    folder, began = Path(tempfile.mkdtemp(prefix="queue-chaos-")), time.monotonic()
    print(f"seed {options.seed}, in {folder}", flush=True)
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    size = Size(options.jobs, options.workflows, options.faults, options.tenants)
    try:
        evidence = run_trial(Site(folder), options.seed, size,
                             lambda fault: print(f"{time.monotonic():.3f} {fault}", file=sys.stderr))
    finally:
        processes.end_descendants()
    print_figures(evidence)
    breaches = audit(evidence)
    print(*breaches[:50], f"{len(breaches)} breaches, after {time.monotonic() - began:.0f} s", sep="\n")
    if breaches:
        print(f"The journal, the logs and Redis's data are kept in {folder}")
        return 1
    shutil.rmtree(folder)
    return 0


sys.exit(main())
