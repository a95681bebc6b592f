"""Turns the worker that the command starts into one that takes its tasks from `queue`."""
from __future__ import annotations

import json
import os
import sys
from functools import reduce
from typing import Any, NoReturn

import celery
from celery.concurrency import get_implementation, prefork, solo
from celery.utils.imports import symbol_by_name
from kombu.utils.compat import detect_environment

from _queue_celery_consumer import PipeConsumer
from _queue_celery_inline import InlinePool
from _queue_celery_pipes import Pipes, borrow_pipes
from _queue_celery_prefork import leave_term_to_parent

# What the shim overrides or calls, and Celery does not promise to keep.
HOOKS = {
    "celery.worker.consumer.consumer": [
        "Consumer.create_task_handler", "Consumer.loop_args", "Consumer.on_close", "Consumer.on_decode_error",
        "Consumer.on_invalid_task", "Consumer.on_ready", "Consumer.on_unknown_message", "Consumer.on_unknown_task",
        "Consumer.update_strategies", "Consumer._limit_post_eta", "Consumer._limit_task"],
    "celery.worker.request": ["Request.message", "Request._already_revoked", "Request._announce_revoked",
                              "Request._context"],
    "celery.app.trace": ["TraceInfo.handle_error_state"],
    "celery.concurrency.asynpool": ["AsynPool._flush_writer"],
    "billiard.pool": ["TERM_SIGNAL", "reset_signals", "soft_timeout_sighandler"],
    "billiard.popen_fork": ["TERM_SIGNAL"],
}


def refuse(reason: str) -> NoReturn:
    sys.exit(f"queue: {reason}")


def refuse_version(hook: str) -> NoReturn:
    refuse(f"Celery {celery.__version__} cannot be run, since it lacks {hook}; 5.2 to 5.6 work")


def check_hooks() -> None:
    for module, hooks in HOOKS.items():
        for hook in hooks:
            try:
                reduce(getattr, hook.split("."), __import__(module, fromlist=["_"]))
            except (ImportError, AttributeError):
                refuse_version(f"{module}.{hook}")


def check_settings(worker: Any, options: dict[str, Any], settings: dict[str, Any]) -> None:
    with worker.app.connection_for_read() as broker:
        if broker.transport.driver_type != "redis":
            refuse(f"Celery's broker must be Redis, and is {broker.transport.driver_type}")
        prefix = broker.transport_options.get("global_keyprefix", "")
    if prefix != settings["prefix"]:
        print(f"queue: Celery's global_keyprefix is {prefix!r} and the handler's source.prefix is "
              f"{settings['prefix']!r}, so the tasks that it sends are not taken", file=sys.stderr)
    if options.get("beat"):
        refuse("each worker would send every periodic task; remove -B, and run `celery beat` by itself")
    if getattr(worker, "purge", False):
        refuse("each start of a worker would delete the waiting tasks; remove --purge")


def choose_pool(worker: Any, concurrency: int) -> Any:
    named = get_implementation(worker.pool_cls)
    # Under gevent's or eventlet's patches there is no event loop, which the inline pool needs.
    if concurrency == 1 and named in (prefork.TaskPool, solo.TaskPool) and detect_environment() == "default":
        return InlinePool
    if concurrency > 1 and issubclass(named, solo.TaskPool):
        refuse(f"the pool `solo` runs one task at a time; name another, or remove `concurrency = {concurrency}`")
    if issubclass(named, prefork.TaskPool):
        leave_term_to_parent()
    return named


def restore_environment(folder: str, before: str | None) -> None:
    """What a wrapper has added to PYTHONPATH stays."""
    entries = os.environ.pop("PYTHONPATH", "").split(":")
    path = ":".join(entry for entry in entries if entry != folder) or before
    if path is not None:
        os.environ["PYTHONPATH"] = path


def take_over(worker: Any, options: dict[str, Any], has_pipes: bool) -> dict[str, Any]:
    """Returns the options for the worker's bootsteps."""
    settings, folder = json.loads(os.environ.pop("QUEUE_SHIM")), os.environ.pop("QUEUE_SHIM_DIR")
    restore_environment(folder, settings["restore"].get("PYTHONPATH"))
    check_hooks()
    check_settings(worker, options, settings)
    try:
        pipes = Pipes(3, 4) if has_pipes else borrow_pipes(folder)
    except OSError as error:
        refuse(f"the command does not pass descriptors 3 and 4 on to Celery ({error})")

    worker.concurrency = settings["concurrency"]
    worker.pool_cls = choose_pool(worker, worker.concurrency)
    worker.pool_putlocks = False  # No more tasks come than there are places.
    worker.statedb = None  # One file cannot serve many workers.
    worker.consumer_cls = type("Consumer", (PipeConsumer, symbol_by_name(worker.consumer_cls)), {"pipes": pipes})
    # The broker does not deliver these tasks again.
    worker.app.conf.worker_cancel_long_running_tasks_on_connection_loss = False
    return {**options, "autoscale": None, "pidfile": None, "without_mingle": True, "without_gossip": True}
