"""Which system tests run against the ASan and UBSan build. A pattern is `FILE::TEST`, with * for any text."""
from fnmatch import fnmatchcase

import pytest

# These get the marker sanitized_in_ci, and run in a plain `./dev test`. Keep them to about a minute and a half.
IN_CI = [
    "test_exec.py::test_a_failure_uses_an_attempt*",
    "test_exec.py::test_a_timeout_*",
    "test_exec.py::test_no_use_of_the_pipes*",
    "test_exec.py::test_the_environment_describes*",
    "test_exec.py::test_the_whole_tree*",
    "test_faults_deaths.py::test_a_job_that_keeps_killing_its_worker*",
    "test_faults_deaths.py::test_a_killed_worker*",
    "test_faults_deaths.py::test_a_restart_on_the_same_host*",
    "test_faults_deaths.py::test_nothing_outlives*",
    "test_pool.py::test_a_dead_worker_is_replaced*",
    "test_pool.py::test_it_grows_to_its_maximum*",
    "test_reload.py::*",
    "test_sanitizers.py::*",
    "test_shim_protocol.py::test_a_stop*",
    "test_shutdown.py::*",
    "test_warm.py::*",
    "test_workflow_faults.py::test_runs_advance_exactly_once*",
    "test_workflow_guardrails.py::test_a_failed_child*",
    "test_workflow_guardrails.py::test_cancel_ends*",
    "test_workflow_steps.py::test_a_signal_is_kept*",
    "test_workflow_steps.py::test_the_example*",
]

# What cannot hold under a sanitizer, and why.
_CAPPED = "it caps the address space, of which ASan reserves terabytes"
SKIPPED = {
    "test_memory*.py::*": "it measures memory, and under ASan the pool's own processes use up its limits",
    "test_packaging.py::*": "it installs and packs the ordinary build",
    "test_push.py::test_endless_input_is_refused_within_a_cap_on_memory*": _CAPPED,
}


def mark(item: pytest.Item, sanitized: bool) -> None:
    name = f"{item.path.name}::{item.name}"
    if any(fnmatchcase(name, pattern) for pattern in IN_CI):
        item.add_marker("sanitized_in_ci")
    for pattern, reason in SKIPPED.items():
        if sanitized and fnmatchcase(name, pattern):
            item.add_marker(pytest.mark.skip(reason=reason))
