"""The operations as methods, carried out over the user's redis-py client."""
import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate

from . import operations
from .operations import Call, Operation, P, T


class _Connection:
    def __init__(self, redis: Any, *, namespace: str | None = None) -> None:
        """`namespace` defaults to $QUEUE_NAMESPACE, which a handler has, and then to "queue"."""
        if hasattr(redis, "__aenter__") != isinstance(self, AsyncClient):
            raise TypeError("Client takes a client of redis, and AsyncClient one of redis.asyncio")
        self.redis = redis
        self.namespace = namespace or os.environ.get("QUEUE_NAMESPACE") or "queue"

    def _send(self, target: Any, call: Call) -> Any:
        # Payloads and results are any bytes, also for a client with decode_responses.
        return target.execute_command("FCALL", call[0], 1, f"{{{self.namespace}}}".encode(), *call[1],
                                      NEVER_DECODE=True)

    def _exchange(self, calls: list[Call]) -> Any:
        """One call's reply, or a list for more; from an asyncio client, an awaitable of that."""
        if len(calls) == 1:
            return self._send(self.redis, calls[0])
        pipeline = self.redis.pipeline(transaction=False)
        for call in calls:
            self._send(pipeline, call)
        return pipeline.execute(raise_on_error=False)


def _blocking(begin: Callable[P, Operation[T]]) -> Callable[Concatenate[_Connection, P], T]:
    def method(self: _Connection, /, *arguments: P.args, **options: P.kwargs) -> T:
        operation = begin(*arguments, **options)
        replies: Any = None
        while True:
            try:
                step = operation.send(replies)
            except StopIteration as end:
                value: T = end.value
                return value
            if not isinstance(step, list):
                time.sleep(step)
                continue
            try:
                replies = self._exchange(step) if len(step) > 1 else [self._exchange(step)]
            except Exception as error:
                replies = [error] * len(step)
    method.__name__, method.__doc__ = begin.__name__, begin.__doc__
    return method


def _awaiting(begin: Callable[P, Operation[T]]) -> Callable[Concatenate[_Connection, P], Coroutine[Any, Any, T]]:
    async def method(self: _Connection, /, *arguments: P.args, **options: P.kwargs) -> T:
        operation = begin(*arguments, **options)
        replies: Any = None
        while True:
            try:
                step = operation.send(replies)
            except StopIteration as end:
                value: T = end.value
                return value
            if not isinstance(step, list):
                await asyncio.sleep(step)
                continue
            try:
                replies = await self._exchange(step) if len(step) > 1 else [await self._exchange(step)]
            except Exception as error:
                replies = [error] * len(step)
    method.__name__, method.__doc__ = begin.__name__, begin.__doc__
    return method


class Client(_Connection):
    """Speaks to the store through a `redis.Redis` or a `redis.RedisCluster`."""
    push = _blocking(operations.push)
    push_many = _blocking(operations.push_many)
    job = _blocking(operations.job)
    result = _blocking(operations.result)
    start = _blocking(operations.start)
    signal = _blocking(operations.signal)
    run = _blocking(operations.run)
    run_result = _blocking(operations.run_result)
    set_plan = _blocking(operations.set_plan)
    set_limits = _blocking(operations.set_limits)
    clear_limits = _blocking(operations.clear_limits)
    set_schedule = _blocking(operations.set_schedule)
    remove_schedule = _blocking(operations.remove_schedule)


class AsyncClient(_Connection):
    """Speaks to the store through a `redis.asyncio.Redis` or a `redis.asyncio.RedisCluster`."""
    push = _awaiting(operations.push)
    push_many = _awaiting(operations.push_many)
    job = _awaiting(operations.job)
    result = _awaiting(operations.result)
    start = _awaiting(operations.start)
    signal = _awaiting(operations.signal)
    run = _awaiting(operations.run)
    run_result = _awaiting(operations.run_result)
    set_plan = _awaiting(operations.set_plan)
    set_limits = _awaiting(operations.set_limits)
    clear_limits = _awaiting(operations.clear_limits)
    set_schedule = _awaiting(operations.set_schedule)
    remove_schedule = _awaiting(operations.remove_schedule)
