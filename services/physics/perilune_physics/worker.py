"""The physics worker: carries each shard's side of the conversation over the bus."""

from dataclasses import dataclass
from typing import Any

from perilune_physics.shard import PhysicsShard
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.codec import encode
from perilune_shared.wire.hosting import Caller, Collect, Envelope, Host, Stash
from perilune_shared.wire.messages import Ready, Save, SavedShard


@dataclass
class _Hosted:
    shard: PhysicsShard
    automation: Caller
    stashed: SavedShard | None = None


def physics_host(bus: Bus) -> Host[_Hosted]:
    def open_shard(envelope: Envelope) -> _Hosted:
        return _Hosted(PhysicsShard(envelope.body), Caller(bus, envelope.partner, envelope.generation, envelope.shard))

    return Host(open_shard, _work, _close)


async def _work(hosted: _Hosted, request: Any) -> Any:
    match request:
        case Stash():
            hosted.stashed = await _converse(hosted, Save())
            return Ready()
        case Collect():
            stashed, hosted.stashed = hosted.stashed, None
            return encode(stashed)
        case _:
            return await _converse(hosted, request)


async def _converse(hosted: _Hosted, request: Any) -> Any:
    conversation, answer = hosted.shard.answer(request), None
    while True:
        try:
            question = conversation.send(answer)
        except StopIteration as end:
            return end.value
        answer = await hosted.automation.ask(question)


def _close(hosted: _Hosted) -> None:
    hosted.automation.superseded = True
