"""Work that lasts only as long as other work does."""

import asyncio
from collections.abc import Awaitable
from typing import Any


async def race(*work: Awaitable[Any]) -> None:
    """Run until one ends, then cancel the rest and wait for them. Raises what that one raised."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in tasks:
        if task in ended:
            task.result()
