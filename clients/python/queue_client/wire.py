"""Python's values as the arguments of FCALL, and its replies as Python's values."""
import json
from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

from .records import JobRecord, NewJob, RunRecord

_COUNTS = {"attempts", "interruptions", "priority", "limit", "cost", "tokens"}


def json_bytes(value: object) -> bytes:
    # NaN is not JSON, and the worker would refuse it only once the job has been accepted.
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def payload_bytes(payload: object) -> bytes:
    if isinstance(payload, (bytes, bytearray, memoryview)):
        return bytes(payload)
    return b"" if payload is None else json_bytes(payload)


def word(value: object) -> bytes:
    """Bytes, so that the encoding of the user's client has no say."""
    if isinstance(value, bool):
        value = "true" if value else "false"
    elif isinstance(value, datetime):
        value = value.isoformat()
    elif isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    elif isinstance(value, float):
        value = int(value) if value.is_integer() else f"{value:f}"
    if isinstance(value, str):  # str() of an enum's member would give its name
        return value.encode()
    return value if isinstance(value, bytes) else str(value).encode()


def option_words(options: Mapping[str, object]) -> list[bytes]:
    return [word(each) for name, value in options.items() if value is not None for each in (name, value)]


def job_words(job: NewJob) -> list[bytes]:
    options = dict(vars(job))
    return [word(options.pop("handler")), payload_bytes(options.pop("payload")), *option_words(options)]


def _raw(reply: bytes | str) -> bytes:
    """The asyncio client of redis-py 4 ignores NEVER_DECODE if it has hiredis."""
    return reply.encode(errors="surrogateescape") if isinstance(reply, str) else reply


def text(reply: bytes | str) -> str:
    return _raw(reply).decode(errors="replace")


def pairs(reply: list[Any]) -> dict[str, Any]:
    return dict(zip(map(text, reply[::2]), reply[1::2]))


def _job_field(name: str, value: bytes | None) -> Any:
    if name == "discard":
        return value is not None
    if value is None:
        return None
    if name in ("payload", "result"):
        return _raw(value)
    if name in ("progress", "history"):
        return json.loads(text(value))
    return int(float(value)) if name in _COUNTS or name.endswith(("_ms", "_bytes")) else text(value)


def job_record(reply: list[Any]) -> JobRecord:
    values = pairs(reply)
    values["job_class"] = values.get("class")
    return JobRecord(**{field.name: _job_field(field.name, values.get(field.name)) for field in fields(JobRecord)})


def run_record(reply: list[Any]) -> RunRecord:
    values: dict[str, Any] = {name: None if value is None else text(value) for name, value in pairs(reply).items()}
    values["state"] = json.loads(values["state"] or "null")
    return RunRecord(**{field.name: values[field.name] for field in fields(RunRecord)})
