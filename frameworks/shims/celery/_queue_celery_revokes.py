"""Keeps revoked ids in the broker. Celery keeps them in its workers, which here come and go, and a new one would spend
a second on asking the others."""
from __future__ import annotations

import time
from typing import Any, Callable

from celery.utils.functional import maybe_list
from celery.utils.log import worker_logger
from celery.worker import state
from celery.worker.control import Panel
from kombu.exceptions import OperationalError
from redis import RedisError

KEY = "_queue.revoked"  # A sorted set, by time. The commands are those to which kombu adds its key prefix.
KEPT_S = 7 * 24 * 3600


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
        newest_first = client.zrevrangebyscore(KEY, "+inf", "-inf", withscores=True)
        kept = [id.decode() for id, at in newest_first[:state.REVOKES_MAX] if at > time.time() - KEPT_S]
        state.revoked.update(kept[::-1])
        if rest := newest_first[len(kept):]:
            client.zrem(KEY, *(id for id, _ in rest))

    _with_client(app, load)


def _with_client(app: Any, use: Callable[[Any], object]) -> None:
    try:
        with app.connection_or_acquire() as broker:
            use(broker.default_channel.client)
    except (OperationalError, OSError, RedisError) as error:
        worker_logger.warning("Cannot reach the list of revoked tasks: %r", error)
