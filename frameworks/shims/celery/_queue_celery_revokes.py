"""Keeps revoked ids in the broker. Celery keeps them in its workers, which here come and go, and a new one would spend
a second on asking the others."""
from __future__ import annotations

import time
from typing import Any, Callable

from celery.utils.functional import maybe_list
from celery.utils.log import worker_logger
from celery.worker import state
from celery.worker.control import Panel
from redis import RedisError

KEY = "_queue.revoked"  # A sorted set, by time. The commands are those to which kombu adds its key prefix.


def save_revokes(app: Any) -> None:
    def saving(command: Callable[..., Any]) -> Callable[..., Any]:
        def save_and_run(panel: Any, **keywords: Any) -> Any:
            if ids := maybe_list(keywords.get("task_id")):
                _with_client(app, lambda client: client.zadd(KEY, dict.fromkeys(map(str, ids), time.time())))
            return command(panel, **keywords)
        return save_and_run

    for name in ("revoke", "terminate"):
        Panel.data[name] = saving(Panel.data[name])


def load_revokes(app: Any) -> None:
    def load(client: Any) -> None:
        # Celery forgets an id only when it has too many.
        ids = client.zrevrangebyscore(KEY, "+inf", "-inf")
        state.revoked.update([id.decode() for id in reversed(ids[:state.REVOKES_MAX])])
        if excess := ids[state.REVOKES_MAX:]:
            client.zrem(KEY, *excess)

    _with_client(app, load)


def _with_client(app: Any, use: Callable[[Any], object]) -> None:
    try:
        with app.connection_for_write() as broker:
            use(broker.channel().client)
    except (RedisError, OSError) as error:
        worker_logger.warning("Cannot reach the list of revoked tasks: %r", error)
