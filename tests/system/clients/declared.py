"""For `./dev lint python`: the clients' methods keep their types. mypy refuses an `ignore` that hides no error."""
from queue_client import AsyncClient, Client


async def use(client: Client, async_client: AsyncClient) -> list[str]:
    client.push("words", cost="five")  # type: ignore[arg-type]
    client.push("words", cots=5)  # type: ignore[call-arg]
    client.job("id").stat  # type: ignore[attr-defined]
    (await async_client.run("id")).stat  # type: ignore[attr-defined]
    return [client.push("words", {}, cost=5), await async_client.start("review", group="tenant:acme")]
