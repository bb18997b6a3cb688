"""The bus within one process. Messages are immutable, so it hands them over as they are."""

from dataclasses import dataclass
from typing import Any

from perilune_shared.wire.bus import Handler, Unanswered


class MemoryBus:
    def __init__(self) -> None:
        self._handlers: dict[str, list[Handler]] = {}

    async def publish(self, subject: str, message: Any) -> None:
        for handler in list(self._handlers.get(subject, ())):
            await handler(message)

    async def request(self, subject: str, message: Any, timeout: float) -> Any:
        for handler in self._handlers.get(subject, ()):
            if (answer := await handler(message)) is not None:
                return answer
        raise Unanswered(subject)

    async def subscribe(self, subject: str, handler: Handler) -> "_Subscription":
        handlers = self._handlers.setdefault(subject, [])
        handlers.append(handler)
        return _Subscription(handlers, handler)


@dataclass
class _Subscription:
    handlers: list[Handler]
    handler: Handler

    async def unsubscribe(self) -> None:
        self.handlers.remove(self.handler)
