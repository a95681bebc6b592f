"""A job as a warm handler sees it, and the lines that it writes to its worker."""
import json
import traceback
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from .wire import json_bytes

_ERROR_BYTES = 2048
_MOST_TOKENS = 1_000_000_000
_LONGEST_DELAY = timedelta(days=36_500).total_seconds()


class PermanentError(Exception):
    """Raise it when trying again is pointless. The job is dead at once."""


class PutOff(Exception):
    """Raise it to have the job come back after `delay`, in seconds, with no attempt used.

    `pause` holds back the handler's whole group for that long.
    """

    def __init__(self, delay: float | timedelta, reason: str = "put off", *, pause: bool = False) -> None:
        super().__init__(delay, reason)
        seconds = delay.total_seconds() if isinstance(delay, timedelta) else float(delay)
        if not seconds <= _LONGEST_DELAY:
            raise ValueError(f"a put-off takes seconds, up to 36,500 days, not {delay!r}")
        self.seconds = max(0.0, seconds)
        self.reason = reason
        self.pause = bool(pause)


def _printable(text: object) -> str:
    """A file name that is not UTF-8 has lone surrogates, which cannot be encoded."""
    return str(text).encode(errors="backslashreplace").decode()


def _described(error: BaseException) -> str:
    """The worker keeps the start of an error, and a traceback ends with its cause, so a long one loses outer frames."""
    whole = _printable("".join(traceback.format_exception(error)))
    if len(whole.encode()) > _ERROR_BYTES:
        cause = _printable("".join(traceback.format_exception_only(type(error), error)))
        frames = whole.removesuffix(cause).encode()[-_ERROR_BYTES // 2:]
        whole = frames.partition(b"\n")[2].decode() + cause[:_ERROR_BYTES]
    return whole.rstrip()


def _line(**fields: object) -> bytes:
    return json_bytes(fields) + b"\n"


class Job:
    """What a handler is called with."""

    def __init__(self, line: bytes, write: Callable[[bytes], None]) -> None:
        fields = json.loads(line)
        self.id: str = fields["id"]
        self.payload: Any = fields["payload"]
        self.attempt: int = fields["attempt"]
        self.max_attempts: int = fields["max_attempts"]
        self.queue: str = fields["queue"]
        self.handler: str = fields["handler"]
        self.group: str | None = fields.get("group")
        self.run: str | None = fields.get("run")
        self.step: str | None = fields.get("step")
        self.schedule: str | None = fields.get("schedule")
        self.scheduled_at: str | None = fields.get("scheduled_at")
        self.traceparent: str | None = fields.get("traceparent")
        self._write = write
        self._tokens: int | None = None

    def progress(self, value: object) -> None:
        """Shows up to 2 KiB of JSON in `queue job` and the dashboard. None clears it."""
        self._say(progress=value)

    def log(self, text: str) -> None:
        """Writes to the pool's log, with the job's id."""
        self._say(log=_printable(text))

    def report_tokens(self, count: int) -> None:
        """Says what the attempt has really used in all, which corrects the charge to a `token_rate`."""
        if not 0 <= count <= _MOST_TOKENS or count != int(count):
            raise ValueError(f"tokens must be a whole number from 0 to {_MOST_TOKENS}, not {count!r}")
        self._tokens = int(count)

    def _say(self, **fields: object) -> None:
        self._write(_line(id=self.id, **fields))

    def _succeed(self, result: object) -> None:
        self._say(ok=True, result=result, tokens=self._tokens)

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, PutOff):
            self._say(ok=False, error=_printable(error.reason), retry_after=f"{error.seconds:f}s", pause=error.pause,
                      tokens=self._tokens)
        else:
            self._say(ok=False, error=_described(error), retry=not isinstance(error, PermanentError),
                      tokens=self._tokens)


def read_job(line: bytes, write: Callable[[bytes], None]) -> Job | None:
    """Fails the attempt if Python refuses the payload, as it does thousands of digits and deep nesting."""
    if line.isspace():  # a process that gets no job still gets the space that asks whether it is ready
        return None
    try:
        return Job(line, write)
    except (ValueError, RecursionError) as error:
        head = json.loads(line.partition(b',"payload":')[0] + b"}")
        write(_line(id=head["id"], ok=False, error=f"Python cannot read the payload: {error}"))
        return None
