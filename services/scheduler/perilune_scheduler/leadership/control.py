"""Answers the commands that launch, follow, record, back up and restore a world."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from perilune_scheduler.leadership.term import LeaderTerm, PendingWorld
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.persistence.backup import Backup
from perilune_scheduler.persistence.history import History
from perilune_shared.wire.codec import Garbled, decode, encode
from perilune_shared.wire.control import (
    STORING_SECONDS,
    Control,
    FetchBackup,
    FetchChunk,
    FinalReport,
    FlushChunk,
    Join,
    Launch,
    Poll,
    ReadCounters,
    Restore,
    Unavailable,
    WorldConfig,
)
from perilune_shared.wire.public import Refused
from perilune_shared.world.errors import InputError


async def answer_control(term: LeaderTerm, build: str, request: Any) -> Any:
    if not isinstance(request, Control):
        raise Garbled(f"a {type(request).__name__} is not a request about a world")
    if isinstance(request, Launch | Join | Restore) and request.build != build:
        return Unavailable(f"its scheduler runs build {build}, and refuses this one, {request.build}", permanent=True)
    if not term.opened:
        return _full_store(term) or Unavailable("its scheduler is starting", transient=True)
    answer = await _answer(term, request)
    # A leader that was frozen may not know yet that the world has gone on without it.
    if isinstance(answer, Unavailable) and answer.permanent and not await term.is_current():
        return Unavailable("its scheduler cannot confirm that it still leads")
    return answer


async def _answer(term: LeaderTerm, request: Control) -> Any:
    if isinstance(request, Launch):
        return await _launch(term, request)
    if isinstance(request, Restore):
        return await _restore(term, request)
    if (live := term.live) is None:
        return Unavailable("nothing has been launched in it", permanent=True)
    if isinstance(request, Join):
        if live.history.metadata.populated:
            return live.config
        return _obstacle(live) or Unavailable("its ships are being placed", transient=True)
    if request.world_id != live.config.id:
        return Unavailable("another scenario has replaced it", permanent=True)
    try:
        return await _about(live, request)
    except Refused as refusal:
        return Unavailable(refusal.message, permanent=refusal.code == "expired" and isinstance(request, FetchChunk))


async def _about(
    live: LiveWorld, request: Poll | FinalReport | ReadCounters | FlushChunk | FetchChunk | FetchBackup
) -> Any:
    """What is stored already can be had whatever the trouble, so that a world which stands still can be backed up."""
    obstacle = _obstacle(live)
    match request:
        case FetchBackup():
            return await live.back_up()
        case Poll() if not obstacle or request.index < live.history.event_count:
            reply = await live.poll(request.index, request.leader_epoch)
            return reply or Unavailable("its store has been put back to an older copy", permanent=True)
        case FinalReport() if not obstacle:
            return await live.report(None)
        case ReadCounters():
            return vars(live.counters)
        case FlushChunk() if not obstacle:
            return await live.flush_chunk()
        case FetchChunk() if not obstacle:
            return await live.fetch_chunk(request.chunk)
    return obstacle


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
    launch.scenario.world  # noqa: B018  (a setting that cannot be built here is refused, not stored)
    return await _replace_world(
        term, launch.config.id, lambda history: history.create_world(launch.config, launch.scenario, fingerprint)
    )


async def _restore(term: LeaderTerm, restore: Restore) -> WorldConfig | Unavailable:
    if (live := term.live) and live.config.id == restore.world_id:
        return live.config
    if live and not live.history.metadata.ended and not restore.replace:
        raise InputError("a world is flying here; give --replace to end it, or another --world")
    if not isinstance(backup := decode(restore.backup), Backup):
        raise Garbled(f"a {type(backup).__name__} is not a backup")
    backup.require_loadable()
    return await _replace_world(term, restore.world_id, lambda history: history.restore(backup, restore.world_id))


async def _replace_world(
    term: LeaderTerm, world_id: str, store: Callable[[History], Awaitable[None]]
) -> WorldConfig | Unavailable:
    """One world is stored at a time. A request that finds another under way waits for that, and is then repeated."""
    if full := _full_store(term):
        return full
    if (pending := term.pending) is None:
        term.replace_world(pending := PendingWorld(store, asyncio.Event()))
    with suppress(TimeoutError):
        await asyncio.wait_for(pending.stored.wait(), STORING_SECONDS)
    if term.live and term.live.config.id == world_id:
        return term.live.config
    return Unavailable("a world is being stored", transient=True)


def _obstacle(live: LiveWorld) -> Unavailable | None:
    trouble = live.health.trouble
    return Unavailable(trouble.cause, trouble.permanent) if trouble and trouble.blocks_requests else None


def _full_store(term: LeaderTerm) -> Unavailable | None:
    trouble = term.health.trouble
    return Unavailable(trouble.cause) if trouble and trouble.code == "store_full" else None
