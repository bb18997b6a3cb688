"""Answers those who launch, follow and record a world."""

import asyncio
import hashlib
from typing import Any

from perilune_scheduler.leadership.term import LeaderTerm, PendingLaunch
from perilune_scheduler.live import LiveWorld
from perilune_shared.wire.codec import Garbled, encode
from perilune_shared.wire.control import (
    Control,
    FetchChunk,
    FinalReport,
    FlushChunk,
    Join,
    Launch,
    Poll,
    ReadCounters,
    Unavailable,
    WorldConfig,
)
from perilune_shared.wire.public import Refused
from perilune_shared.world.errors import InputError

_CREATION_SECONDS = 10.0


async def answer_control(term: LeaderTerm, build: str, request: Any) -> Any:
    if not isinstance(request, Control):
        raise Garbled(f"a {type(request).__name__} is not a request about a world")
    if isinstance(request, Launch | Join) and request.build != build:
        return Unavailable(f"its scheduler runs build {build}, and refuses this one, {request.build}", permanent=True)
    if not term.opened:
        return Unavailable("its scheduler is starting", transient=True)
    if isinstance(request, Launch):
        return await _launch(term, request)
    if term.live is None:
        return Unavailable("nothing has been launched in it", permanent=True)
    if isinstance(request, Join):
        populated = term.live.history.metadata.populated
        return (
            term.live.config
            if populated
            else term.live.health.trouble or Unavailable("its ships are being placed", transient=True)
        )
    if request.world_id != term.live.config.id:
        return Unavailable("another scenario has replaced it", permanent=True)
    try:
        return term.live.health.trouble or await _about(term.live, request)
    except Refused as refusal:
        return Unavailable(refusal.message, permanent=refusal.code == "expired" and isinstance(request, FetchChunk))


async def _about(live: LiveWorld, request: Poll | FinalReport | ReadCounters | FlushChunk | FetchChunk) -> Any:
    match request:
        case Poll():
            return await live.poll(request.cursor)
        case FinalReport():
            return await live.report(None)
        case ReadCounters():
            return vars(live.counters)
        case FlushChunk():
            return await live.flush_chunk()
        case FetchChunk():
            return await live.fetch_chunk(request.chunk)


async def _launch(term: LeaderTerm, launch: Launch) -> WorldConfig | Unavailable:
    live, fingerprint = term.live, hashlib.sha256(encode(launch.scenario)).hexdigest()
    if live and live.config.id == launch.config.id:
        return live.config
    occupied = live and not live.history.metadata.ended and not launch.replace
    if live and occupied and live.history.metadata.fingerprint != fingerprint:
        raise InputError("another scenario is flying in this world; give --replace to end it, or another --world")
    if missing := (members := term.detector.members).missing(launch.workers):
        if all(members.names(role, "starting") for role in missing):
            return Unavailable("its workers are loading or compiling the flight kernels", transient=True)
        return Unavailable(f"it has no {' or '.join(missing)} worker; start `perilune worker {missing[0]}`")
    if live and occupied:
        return live.config
    if term.pending is None:
        launch.scenario.world  # noqa: B018  (a setting that cannot be built here is refused, not stored)
        term.request_launch(pending := PendingLaunch(launch.config, launch.scenario, fingerprint, asyncio.Event()))
        try:
            await asyncio.wait_for(pending.created.wait(), _CREATION_SECONDS)
            return launch.config
        except TimeoutError:
            pass
    return Unavailable("a scenario is being stored", transient=True)
