"""What goes to the store, and what comes back."""
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Any

Duration = str | float | timedelta  # "1h30m", or seconds
Time = str | float | datetime  # RFC 3339, Unix seconds, or a datetime with a zone


@dataclass(frozen=True)
class NewJob:
    """A job to push. Its payload is sent as JSON, but `bytes` as they are, and None as an empty payload."""
    handler: str
    payload: Any = None
    _: KW_ONLY
    queue: str | None = None
    group: str | None = None
    concurrency_group: str | None = None
    limit: int | None = None
    cost: int | None = None
    tokens: int | None = None
    memory: str | int | None = None
    priority: int | None = None
    delay: Duration | None = None
    at: Time | None = None
    expires: Duration | Time | None = None
    order: str | None = None
    debounce: str | None = None
    max_delay: Duration | None = None
    unique: str | None = None
    unique_for: Duration | None = None
    traceparent: str | None = None


@dataclass(frozen=True)
class JobRecord:
    """A job as `queue job --json` shows it, with the payload and the result as bytes."""
    id: str
    handler: str
    queue: str
    state: str
    attempts: int
    interruptions: int
    payload: bytes
    result: bytes | None
    error: str | None
    group: str | None
    concurrency_group: str | None
    priority: int | None
    limit: int | None
    cost: int | None
    tokens: int | None
    memory_bytes: int | None
    reached_bytes: int | None
    unique: str | None
    order: str | None
    debounce: str | None
    max_delay_ms: int | None
    at_ms: int | None
    expires_at_ms: int | None
    run: str | None
    step: str | None
    schedule: str | None
    scheduled_at_ms: int | None
    traceparent: str | None
    host: str | None
    progress: Any
    history: list[dict[str, Any]]
    pushed_at_ms: int
    started_at_ms: int | None
    ended_at_ms: int | None
    due_in_ms: int | None
    job_class: str | None
    discard: bool


@dataclass(frozen=True)
class RunRecord:
    """A run of a workflow."""
    id: str
    workflow: str
    status: str
    step: str | None
    state: Any
    error: str | None
