"""The loop of a warm handler: jobs from descriptor 3, replies to descriptor 4."""
import asyncio
import contextlib
import inspect
import os
import stat
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, cast

from .job import Job, read_job

_JOBS, _REPLIES = 3, 4
_LONGEST_LINE = 32 << 20


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


@contextlib.contextmanager
def _pipes() -> Iterator[tuple[BinaryIO, Callable[[bytes], None]]]:
    if not (_is_pipe(_JOBS) and _is_pipe(_REPLIES)):
        raise RuntimeError('descriptors 3 and 4 are not a worker\'s pipes: name this program in a handler with '
                           'mode = "warm", and try it with `queue run HANDLER`')
    # A child that held them open would hide this process's end from the worker.
    os.set_inheritable(_JOBS, False)
    os.set_inheritable(_REPLIES, False)
    lock = threading.Lock()
    with open(_JOBS, "rb") as jobs, open(_REPLIES, "wb") as replies:
        def write(line: bytes) -> None:
            with lock:
                replies.write(line)
                replies.flush()

        yield jobs, write


def _answer(handle: Callable[[Job], object], job: Job) -> None:
    process = os.getpid()
    try:
        job._succeed(handle(job))
    except BaseException as error:  # sys.exit() too
        if os.getpid() != process:  # a forked child must neither answer nor read further jobs
            raise
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise
        job._fail(error)


def serve(handle: Callable[[Job], object], *, threads: int = 1) -> None:
    """Calls `handle` for each job, until the worker has no more. What it returns is the result.

    An async function gets as many jobs at once as the handler's `concurrency`. A plain one gets one at a time in the
    calling thread, or `threads` at once.
    """
    if inspect.iscoroutinefunction(handle) or inspect.iscoroutinefunction(type(handle).__call__):
        return asyncio.run(serve_async(cast(Callable[[Job], Awaitable[object]], handle)))
    with _pipes() as (lines, write), ThreadPoolExecutor(threads) as pool:
        for job in filter(None, (read_job(line, write) for line in lines)):
            if threads == 1:
                _answer(handle, job)
            else:
                pool.submit(_answer, handle, job)


async def serve_async(handle: Callable[[Job], Awaitable[object]]) -> None:
    """Like `serve`, in a loop that is running already, such as one in which connections were set up."""
    serving, process = asyncio.current_task(), os.getpid()

    async def answer(job: Job) -> None:
        try:
            job._succeed(await handle(job))
        except BaseException as error:
            # Unless all is being shut down, a cancellation came from something that the job awaited.
            if isinstance(error, KeyboardInterrupt) or os.getpid() != process or serving and serving.cancelling():
                raise
            job._fail(error)

    with _pipes() as (pipe, write):
        lines = asyncio.StreamReader(limit=_LONGEST_LINE)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(lines), pipe)
        with contextlib.closing(transport):
            async with asyncio.TaskGroup() as tasks:
                async for line in lines:
                    if job := read_job(line, write):
                        tasks.create_task(answer(job))
