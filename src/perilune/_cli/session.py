"""What the commands that act on a live world share."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from perilune_shared.wire.broker import Broker, Unreachable

if TYPE_CHECKING:
    from perilune._client.client import Client

Answer = TypeVar("Answer")


def with_client(broker: Broker, act: Callable[["Client"], Awaitable[Answer]]) -> Answer:
    """A permission that the broker denies ends a command as refused credentials do."""
    import asyncio

    from perilune._client.client import Client
    from perilune_shared.wire.public import Refused

    async def session() -> Answer:
        async with Client(broker) as client:
            return await act(client)

    try:
        return asyncio.run(session())
    except Refused as refusal:
        if refusal.code == "forbidden":
            raise Unreachable(refusal.message) from None
        raise
