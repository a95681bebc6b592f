"""An ordinary Celery application. $CELERY_SETTINGS is a JSON object of further settings."""
import json
import os
import subprocess
import threading
import time
from typing import Any

from celery import Celery, signals
from celery.exceptions import Ignore, Reject

app = Celery("tasks", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app.conf.update(json.loads(os.environ.get("CELERY_SETTINGS", "{}")))


def append(file: str, **entry: object) -> None:
    with open(file, "a") as lines:
        lines.write(json.dumps(entry) + "\n")


def note_signal(signal: Any, task_id: str = "", request: Any = None, **_: Any) -> None:
    append("signals", name=signal.name, id=request.id if request else task_id, pid=os.getpid())


for each in ("worker_process_init", "worker_process_shutdown", "worker_shutdown", "task_failure", "task_revoked"):
    getattr(signals, each).connect(note_signal)


def is_first(name: str) -> bool:
    try:
        os.mkdir(name)
    except FileExistsError:
        return False
    return True


def wait_at(gate: str, is_deaf: bool) -> None:
    while not os.path.exists(f"gates/{gate}"):
        try:
            time.sleep(0.01)
        except BaseException:
            if not is_deaf:
                raise


def obey(request: Any, script: dict) -> Any:
    """Beside the common keys, a script may have `deaf` (no exception gets it from the gate), `shell` (a command, whose
    output is the result), `ignore`, and for the first run only `kill` (its own process) and `reject` (with requeue)."""
    run, result = os.urandom(8).hex(), script.get("tag")
    try:
        append("journal", run=run, started=time.monotonic(), pid=os.getpid(), tag=script.get("tag"), id=request.id,
               attempt=request.retries + 1, handler="app", queue=request.delivery_info["routing_key"])
        if "gate" in script:
            wait_at(script["gate"], script.get("deaf", False))
        time.sleep(script.get("sleep", 0))
        if "shell" in script:
            result = subprocess.check_output(script["shell"], shell=True, text=True, close_fds=False)
    except BaseException as error:
        append("signals", name=f"unwound by {type(error).__name__}", id=request.id, pid=os.getpid())
        raise
    if script.get("kill") and is_first(request.id):
        os.kill(os.getpid(), 9)
    append("journal", run=run, ended=time.monotonic())
    if script.get("reject") and is_first(request.id):
        raise Reject("not now", requeue=True)
    if script.get("ignore"):
        raise Ignore
    if script.get("fail"):
        raise RuntimeError(threading.Lock() if script["fail"] == "unpicklable" else "told to fail")
    return result


def scripted(name: str, **options: Any) -> Any:
    def body(task: Any, tenant: object, script: dict) -> Any:
        return obey(task.request, script)

    return app.task(body, name=f"tasks.{name}", bind=True, lazy=False, **options)


perform = scripted("perform", autoretry_for=(Exception,), max_retries=1, default_retry_delay=0.5)
perform_once = scripted("perform_once")
perform_late = scripted("perform_late", acks_late=True, reject_on_worker_lost=True)
perform_timed = scripted("perform_timed", autoretry_for=(Exception,), default_retry_delay=3600)
perform_slowly = scripted("perform_slowly", rate_limit="1/h")


@app.task(name="tasks.total")
def total(numbers: list) -> int:
    return sum(numbers)
