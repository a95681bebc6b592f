"""The kinds of reply."""
from __future__ import annotations

from typing import Any, Dict

Reply = Dict[str, Any]

DONE: Reply = {"ok": True}
UNSTARTED: Reply = {"ok": False, "unstarted": True}


def handled(error: str) -> Reply:
    """Celery has recorded the failure, and has sent the retry if there is one."""
    return {"ok": False, "handled": True, "error": error}


def unrecorded(error: str) -> Reply:
    """The job is ours to retry."""
    return {"ok": False, "error": error}


def unreadable(error: str) -> Reply:
    return {"ok": False, "retry": False, "error": error}


def put_off(seconds: float, error: str) -> Reply:
    return {"ok": False, "retry_after": round(seconds, 3), "error": error}


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = "(unprintable)"
    if len(text) > 1500:  # Redis's client quotes a whole command before the cause.
        text = f"{text[:1000]} ... {text[-500:]}"
    return f"{type(error).__name__}: {text}"
