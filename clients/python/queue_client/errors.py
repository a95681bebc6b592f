"""What a client raises. Errors of the connection stay those of redis-py."""
from .records import JobRecord, RunRecord


class QueueError(Exception):
    """The store refused a call, or what was waited for did not come."""


class InputError(QueueError):
    """A bad argument, or an id that the store does not have."""


class FullError(QueueError):
    """A queue is at its `max_waiting`, or a guardrail has no room for another run."""


class WaitTimeout(QueueError, TimeoutError):
    """The job or run goes on."""


class JobFailed(QueueError):
    """The job has ended without a result."""

    def __init__(self, job: JobRecord) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return f"job {self.job.id} is {self.job.state}" + (f": {self.job.error}" if self.job.error else "")


class RunFailed(QueueError):
    """The run has failed or was cancelled."""

    def __init__(self, run: RunRecord) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return f"run {self.run.id} is {self.run.status}" + (f": {self.run.error}" if self.run.error else "")


class PushManyError(QueueError):
    """`ids` has each job's id in its place, or None where the store confirmed none. `cause` is the first error."""

    def __init__(self, ids: list[str | None], cause: Exception) -> None:
        super().__init__(ids, cause)
        self.ids = ids
        self.cause = cause

    def __str__(self) -> str:
        pushed = len(self.ids) - self.ids.count(None)
        return f"{pushed} of {len(self.ids)} jobs were pushed; at index {self.ids.index(None)}: {self.cause}"


def translated(error: Exception) -> Exception:
    """The store's refusal that a Redis error stands for, or else that error."""
    code, _, message = str(error).partition(" ")
    if code.startswith("QUEUE_"):
        return {"QUEUE_INPUT": InputError, "QUEUE_FULL": FullError}.get(code, QueueError)(message)
    if "Function not found" in str(error):
        return QueueError("This Redis lacks queue's functions. Run `queue status` against it once to load them.")
    return error
