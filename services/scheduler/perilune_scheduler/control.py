"""Answers those who launch, follow and record a world."""

import asyncio
import hashlib
from typing import Any

from perilune_scheduler.live import LiveWorld
from perilune_scheduler.tenure import Proposal, Tenure
from perilune_shared.wire.codec import Garbled, encode
from perilune_shared.wire.control import Charter, Conclude, Control, Cut, Examine, Join, Launch, NotNow, Poll, Wind
from perilune_shared.wire.public import Refused
from perilune_shared.world.errors import InputError

_FOUNDING_SECONDS = 10.0


async def answer_control(tenure: Tenure, build: str, request: Any) -> Any:
    if not isinstance(request, Control):
        raise Garbled(f"a {type(request).__name__} is not a request about a world")
    if isinstance(request, Launch | Join) and request.build != build:
        return NotNow(f"its scheduler runs build {build}, and refuses this one, {request.build}", lasting=True)
    if not tenure.opened:
        return NotNow("its scheduler is starting", passing=True)
    if isinstance(request, Launch):
        return await _launch(tenure, request)
    if tenure.live is None:
        return NotNow("nothing has been launched in it", lasting=True)
    if isinstance(request, Join):
        peopled = tenure.live.history.ledger.peopled
        return (
            tenure.live.charter
            if peopled
            else tenure.live.desk.trouble or NotNow("its ships are being placed", passing=True)
        )
    if request.charter != tenure.live.charter.id:
        return NotNow("another scenario has replaced it", lasting=True)
    try:
        return tenure.live.desk.trouble or await _about(tenure.live, request)
    except Refused as refusal:
        return NotNow(refusal.message, lasting=refusal.code == "expired" and isinstance(request, Wind))


async def _about(live: LiveWorld, request: Poll | Conclude | Examine | Cut | Wind) -> Any:
    match request:
        case Poll():
            return await live.bulletin(request.cursor)
        case Conclude():
            return await live.report(None)
        case Examine():
            return vars(live.vitals)
        case Cut():
            return await live.cut()
        case Wind():
            return await live.footage(request.take)


async def _launch(tenure: Tenure, launch: Launch) -> Charter | NotNow:
    live, fingerprint = tenure.live, hashlib.sha256(encode(launch.scenario)).hexdigest()
    if live and live.charter.id == launch.charter.id:
        return live.charter
    occupied = live and not live.history.ledger.ended and not launch.replace
    if live and occupied and live.history.ledger.fingerprint != fingerprint:
        raise InputError("another scenario is flying in this world; give --replace to end it, or another --world")
    if missing := (crew := tenure.roll_call.crew).missing(launch.workers):
        if all(crew.names(role, "starting") for role in missing):
            return NotNow("its workers are loading or compiling the flight kernels", passing=True)
        return NotNow(f"it has no {' or '.join(missing)} worker; start `perilune worker {missing[0]}`")
    if live and occupied:
        return live.charter
    if tenure.proposal is None:
        launch.scenario.world  # noqa: B018  (a setting that cannot be built here is refused, not stored)
        tenure.propose(proposal := Proposal(launch.charter, launch.scenario, fingerprint, asyncio.Event()))
        try:
            await asyncio.wait_for(proposal.founded.wait(), _FOUNDING_SECONDS)
            return launch.charter
        except TimeoutError:
            pass
    return NotNow("a scenario is being stored", passing=True)
