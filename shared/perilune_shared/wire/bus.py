"""The one interface that workers talk through."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

Handler = Callable[[Any], Awaitable[Any]]
"""Takes a message. What it returns, unless that is None, answers whoever asked."""


class Unanswered(Exception):
    """No answer came in time. The request may or may not have been acted on."""


class NoSubscriber(Unanswered):
    """The broker says that nobody listens at the subject. A listener that is only busy or frozen never causes this."""


class Failed(Exception):
    """The handler of a request raised, in another process. The message says what."""


class Subscription(Protocol):
    async def unsubscribe(self) -> None: ...


class Bus(Protocol):
    """May lose, repeat or reorder any message, so every request is retried and every handler is idempotent."""

    async def publish(self, subject: str, message: Any) -> None: ...

    async def request(self, subject: str, message: Any, timeout: float) -> Any:
        """Raises `Unanswered`, or what the handler raised: from another process, `InputError` or `Failed`."""

    async def subscribe(self, subject: str, handler: Handler) -> Subscription:
        """A handler that is still at work does not hold up the next message."""
