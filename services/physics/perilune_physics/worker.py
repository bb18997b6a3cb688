"""The physics worker: hosts shards, and carries their questions to automation over the bus."""

from dataclasses import dataclass, replace
from typing import Any

from perilune_physics.shard import PhysicsShard
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.codec import encode
from perilune_shared.wire.hosting import BeginSave, Caller, Envelope, FetchSave, Host
from perilune_shared.wire.messages import Ready, Save, SavedShard


@dataclass
class _Hosted:
    shard: PhysicsShard
    automation: Caller
    saved: SavedShard | None = None


def physics_host(bus: Bus) -> Host[_Hosted]:
    def open_shard(envelope: Envelope) -> _Hosted:
        return _Hosted(PhysicsShard(envelope.body), Caller(bus, envelope.partner, envelope.generation, envelope.shard))

    return Host(open_shard, _work, _close)


async def _work(hosted: _Hosted, request: Any) -> Any:
    match request:
        case BeginSave():
            hosted.saved = await _run_operation(hosted, Save(is_deferred=True))
            return Ready()
        case FetchSave():
            saved, hosted.saved = hosted.saved, None
            return encode(saved and replace(saved, automation=await hosted.automation.ask(request)))
        case _:
            return await _run_operation(hosted, request)


async def _run_operation(hosted: _Hosted, request: Any) -> Any:
    operation, answer = hosted.shard.answer(request), None
    while True:
        try:
            question = operation.send(answer)
        except StopIteration as end:
            return end.value
        answer = await hosted.automation.ask(question)


def _close(hosted: _Hosted) -> None:
    hosted.automation.superseded = True
