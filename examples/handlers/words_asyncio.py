"""A warm handler that does many jobs at once. The worker sends at most `concurrency`, so it needs no semaphore."""
import asyncio
import json

replies = open(4, "w")


async def handle(payload: dict) -> dict:
    await asyncio.sleep(payload.get("wait", 0))  # your API call goes here
    return {"words": len(payload["text"].split())}


async def answer(job: dict) -> None:
    try:
        reply = {"ok": True, "result": await handle(job["payload"])}
    except Exception as error:
        reply = {"ok": False, "error": repr(error)}
    print(json.dumps({"id": job["id"], **reply}), file=replies, flush=True)


async def main() -> None:
    jobs = asyncio.StreamReader(limit=32 << 20)  # the default refuses lines over 64 KiB
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(jobs), open(3, "rb"))
    async with asyncio.TaskGroup() as tasks:
        async for line in jobs:
            tasks.create_task(answer(json.loads(line)))


asyncio.run(main())
